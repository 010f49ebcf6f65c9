/* expect: leak blocks=1 bytes=100 in=lose_buffer */
/* One malloc whose result is dropped. */
#include "fixture.h"

NOINLINE void lose_buffer(void)
{
    memset(malloc(100), 'x', 100);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
}

int main(void)
{
    lose_buffer();
    scrub_stack();
    return 0;
}
