/* expect: invalid-free in=bad_free */
/* Frees an aligned address in the middle of a zeroed stack buffer. */
#include "fixture.h"

NOINLINE void bad_free(void *p)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    free(p);
}

int main(void)
{
    _Alignas(16) char local[128] = {0};
    bad_free(local + 64);
    return 0;
}
