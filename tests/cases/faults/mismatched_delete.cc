/* expect: mismatched-free in=release verdict=debug */
/* Gives a block from malloc to delete. */
#include "fixture.h"

NOINLINE void release(long *number)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.MismatchedDeallocator): deliberate */
    delete number;
}

int main()
{
    release(static_cast<long *>(make_block(sizeof(long))));
    return 0;
}
