/* expect: mismatched-free in=first_free verdict=debug,guard history=none */
/* Gives a block from new to free. */
#include "fixture.h"

int main()
{
    first_free(new long); /* NOLINT(clang-analyzer-unix.MismatchedDeallocator): deliberate */
    return 0;
}
