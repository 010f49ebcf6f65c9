/* expect: invalid-free in=bad_free */
/* Frees an aligned pointer 32 bytes into a live, zeroed heap block. */
#include "fixture.h"

char *volatile block;

NOINLINE void bad_free(void *p)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    free(p);
}

int main(void)
{
    block = calloc(1, 128);
    bad_free(block + 32);
    return 0;
}
