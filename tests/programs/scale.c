/* Very large jobs: scale SCENE COUNT. */
#include "fixture.h"

static size_t count(void)
{
    return strtoul(scene_arguments[0], NULL, 10);
}

static pthread_barrier_t all_started;

static void *hold_and_lose(void *unused)
{
    void *volatile held = malloc(100);
    lose_block(10);
    scrub_stack();
    pthread_barrier_wait(&all_started);
    while (held)
        pause();
    return unused;
}

/* All are still running at exit. */
static void threads(void)
{
    pthread_barrier_init(&all_started, NULL, (unsigned)count() + 1);
    for (size_t i = count(); i > 0; i--)
        start_thread(hold_and_lose, NULL);
    pthread_barrier_wait(&all_started);
}

static void *volatile root;

NOINLINE static void live_blocks(void)
{
    for (size_t i = count(); i > 0; i--) {
        void **node = malloc(16);
        CHECK(node);
        *node = root;
        root = node;
    }
}

static void lost_list(void)
{
    live_blocks();
    root = NULL;
}

/* The block's last word is the only pointer to another. */
static void huge_block(void)
{
    size_t size = count() << 20;
    void **block = root = malloc(size);
    CHECK(block);
    memset(block, 1, size);
    block[size / sizeof *block - 1] = malloc(10);
}

NOINLINE static void descend(size_t depth)
{
    void *block = malloc(32);
    if (depth)
        descend(depth - 1);
    else
        lose_block(10);
    free(block);
}

static void recursion(void)
{
    descend(count());
}

/* Eight call sites at each of eight levels give every number below 8^8 its own stack. */
NOINLINE static void branch(size_t path, int levels, void (*leaf)(void))
{
#define SITE(digit)                         \
    case digit:                             \
        branch(path / 8, levels - 1, leaf); \
        keep(#digit);                       \
        break;
    if (levels == 0) {
        leaf();
        return;
    }
    switch (path % 8) {
        SITE(0) SITE(1) SITE(2) SITE(3) SITE(4) SITE(5) SITE(6) SITE(7)
    }
}

static void allocate(void)
{
    free(malloc(16));
}

static void lose_last(void)
{
    lose_block(10);
}

static void distinct_stacks(void)
{
    size_t paths = count();
    for (size_t path = 0; path < paths; path++)
        branch(path, 8, allocate);
    branch(paths, 8, lose_last);
}

static void long_stacks(void)
{
    call_at_depth(128, distinct_stacks);
}

SCENES(SCENE(threads), SCENE(live_blocks), SCENE(lost_list), SCENE(huge_block), SCENE(recursion),
       SCENE(distinct_stacks), SCENE(long_stacks))
