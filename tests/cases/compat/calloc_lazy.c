/* A huge calloc must read as zero without becoming resident: sparse tables
 * depend on it. */
#include "fixture.h"

enum { SIZE = 128 << 20, LIMIT_KIB = 16 << 10 };

int main(void)
{
    alarm(40);
    long before = rss_kib();
    for (int round = 0; round < 3; round++) {
        char *table = calloc(SIZE, 1);
        if (!table || table[0] || table[SIZE - 1])
            errx(1, "round %d: calloc failed or is not zero", round);
        table[0] = table[SIZE - 1] = 1;
        long grown = rss_kib() - before;
        free(table);
        if (grown > LIMIT_KIB)
            errx(1, "round %d: an untouched table made %ld KiB resident", round, grown);
    }
}
