/* expect: underflow verdict=debug,guard */
/* Writes one byte before a block. */
#include "fixture.h"

int main(void)
{
    volatile char *text = make_block(40);
    text[-1] = 1;
    first_free((void *)text);
    return 0;
}
