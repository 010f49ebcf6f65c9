/* expect: write-after-free verdict=debug */
/* Writes to the middle of a freed block, and exits while it is still in quarantine. */
#include "fixture.h"

int main(void)
{
    volatile char *block = make_block(200);
    first_free((void *)block);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    block[100] = 1;
    return 0;
}
