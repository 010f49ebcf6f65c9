/* expect: mismatched-free in=release verdict=debug,guard history=none */
/* Gives a block from new to free. */
#include "fixture.h"

NOINLINE void release(long *number)
{
    free(number); /* NOLINT(clang-analyzer-unix.MismatchedDeallocator): deliberate */
}

int main()
{
    release(new long);
    return 0;
}
