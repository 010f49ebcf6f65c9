/* expect: use-after-free in=read_stale verdict=guard */
/* Reads a freed block after others of its size have come and gone. */
#include "fixture.h"

NOINLINE int read_stale(const volatile char *block)
{
    return block[8];
}

int main(void)
{
    char *block = make_block(40);
    first_free(block);
    for (int i = 0; i < 100; i++)
        free(malloc(40));
    return read_stale(block);
}
