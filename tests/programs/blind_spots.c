/* What a scan for pointers cannot get right. docs/guarantees.md lists them. */
#include <stdint.h>

#include "fixture.h"

static volatile uintptr_t word;

/* The lost block has the address of a freed one, which a global still remembers. */
static void dangling(void)
{
    static void *volatile stale[5000];
    for (size_t i = 0; i < sizeof stale / sizeof *stale; i++)
        free(stale[i] = make_block(100));
    lose_block(100);
}

static void disguised(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    word = ~(uintptr_t)make_block(100);
}

SCENES(SCENE(dangling), SCENE(disguised))
