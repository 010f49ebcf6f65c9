/* glibc's calls for looking at the heap must describe the heap that is in use. */
#include <malloc.h>

#include "fixture.h"

enum { BLOCKS = 32768, SIZE = 1024, TOTAL = BLOCKS * SIZE };
static void *blocks[BLOCKS];

static void fill(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memset(malloc(SIZE), 1, SIZE);
}

static void empty(void)
{
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

static long in_use(void)
{
    struct mallinfo2 info = mallinfo2();
    CHECK(info.arena + info.hblkhd >= info.uordblks);
    return (long)(info.uordblks + info.hblkhd);
}

static void counts(void)
{
    long before = in_use();
    fill();
    CHECK(in_use() - before >= TOTAL && in_use() - before < TOTAL * 5L / 4);
    empty();
    CHECK(labs(in_use() - before) < TOTAL / 100);
    void *large = malloc(TOTAL);
    CHECK(in_use() - before >= TOTAL * 99L / 100 && in_use() - before < TOTAL * 5L / 4);
    free(large);
}

static void prints(void)
{
    fill();
    malloc_stats();
    CHECK(malloc_info(0, stdout) == 0);
    empty();
}

static void *empty_elsewhere(void *unused)
{
    empty();
    return unused;
}

static void trims(void)
{
    long before = rss_kib();
    fill();
    pthread_join(start_thread(empty_elsewhere, NULL), NULL);
    malloc_trim(0);
    CHECK(rss_kib() - before < TOTAL / 1024 / 8);
}

SCENES(SCENE(counts), SCENE(prints), SCENE(trims))
