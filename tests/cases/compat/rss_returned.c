/* After a 64 MiB burst of small blocks is freed and malloc_trim() is called,
 * most of the memory must be back with the kernel. */
#include <malloc.h>

#include "fixture.h"

enum { BLOCKS = 65536, SIZE = 1024, LIMIT_KIB = 16 << 10 };

int main(void)
{
    alarm(40);
    static void *block[BLOCKS];
    long before = rss_kib();
    for (int i = 0; i < BLOCKS; i++)
        block[i] = memset(malloc(SIZE), 1, SIZE);
    void *pin = malloc(SIZE); /* keeps the top of the heap in use */
    for (int i = 0; i < BLOCKS; i++)
        free(block[i]);
    malloc_trim(0);
    long kept = rss_kib() - before;
    free(pin);
    if (kept > LIMIT_KIB)
        errx(1, "%ld KiB still resident after freeing and trimming", kept);
}
