/* expect: double-free in=second_free history=debug verdict=pool,arena,fixed,debug */
/* The block's first 16 bytes are cleared between the two frees, as a destructor
   run twice does. That erases any "freed" mark kept inside the block. Under guard,
   the write itself is the fault. */
#include "fixture.h"

int main(void)
{
    volatile long *p = make_block(40);
    first_free((void *)p);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    p[0] = 0;
    p[1] = 0;
    second_free((void *)p);
    return 0;
}
