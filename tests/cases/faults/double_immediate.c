/* expect: double-free in=second_free */
/* Frees the same small block twice in a row. */
#include "fixture.h"

int main(void)
{
    void *p = make_block(40);
    first_free(p);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    second_free(p);
    return 0;
}
