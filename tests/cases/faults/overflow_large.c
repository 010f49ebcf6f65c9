/* expect: overflow verdict=debug,guard */
/* Writes past a block of whole pages, which has no slack of its own. */
#include "fixture.h"

int main(void)
{
    volatile char *image = make_block(1 << 20);
    image[1 << 20] = 1;
    first_free((void *)image);
    return 0;
}
