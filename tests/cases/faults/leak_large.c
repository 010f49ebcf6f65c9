/* expect: leak blocks=1 bytes=8388608 in=lose_image */
/* Loses one 8 MiB block, which most allocators serve directly from mmap. */
#include "fixture.h"

NOINLINE void lose_image(void)
{
    memset(malloc(8 << 20), 1, 4096);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
}

int main(void)
{
    lose_image();
    scrub_stack();
    return 0;
}
