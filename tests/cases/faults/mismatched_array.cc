/* expect: mismatched-free in=release verdict=debug,guard history=none */
/* Gives a block from new[] to delete. */
#include "fixture.h"

NOINLINE void release(char *text)
{
    delete text; /* NOLINT(clang-analyzer-unix.MismatchedDeallocator): deliberate */
}

int main()
{
    release(new char[40]);
    return 0;
}
