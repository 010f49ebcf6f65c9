/* expect: overflow in=read_past verdict=guard */
/* Only reads past the end, which leaves no trace for a canary to show. */
#include "fixture.h"

NOINLINE int read_past(const volatile char *block)
{
    return block[64];
}

int main(void)
{
    char *block = make_block(64);
    int byte = read_past(memset(block, 0, 64));
    free(block);
    return byte;
}
