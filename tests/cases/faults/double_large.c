/* expect: double-free in=second_free */
/* Frees an 8 MiB block twice. The first free may have unmapped it. */
#include "fixture.h"

int main(void)
{
    void *p = make_block(8 << 20);
    first_free(p);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    second_free(p);
    return 0;
}
