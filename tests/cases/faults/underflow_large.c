/* expect: underflow in=first_free verdict=debug,guard */
/* Writes just before a block that has pages of its own. */
#include "fixture.h"

int main(void)
{
    volatile char *block = make_block(100000);
    block[-1] = 0;
    first_free((void *)block);
    return 0;
}
