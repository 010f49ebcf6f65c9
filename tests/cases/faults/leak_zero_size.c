/* expect: leak blocks=1 bytes=0 in=lose_empty */
/* Loses the result of malloc(0), a real block that must be freed. */
#include "fixture.h"

NOINLINE int lose_empty(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    return malloc(0) != NULL;
}

int main(void)
{
    int ok = lose_empty();
    scrub_stack();
    return !ok;
}
