/* expect: write-after-free verdict=debug */
/* Writes to a freed block, which then leaves the quarantine as the program goes on. */
#include "fixture.h"

NOINLINE void churn(void)
{
    for (int i = 0; i < 100000; i++)
        free(malloc(40));
}

int main(void)
{
    volatile char *block = make_block(40);
    first_free((void *)block);
    block[39] = 1; /* NOLINT(clang-analyzer-unix.Malloc): deliberate */
    churn();
    _exit(0);
}
