/* Phase-shaped work that runs under any allocator: jobs NAME [SEED].
 * It marks its phases when libphase is loaded, and otherwise frees block by block. */
#include <malloc.h>
#include <stdbool.h>

#include "bench.h"

#define WEAK __attribute__((weak))

struct phase;
WEAK struct phase *phase_begin(const char *name);
WEAK void phase_end(struct phase *phase);
WEAK void phase_discard(struct phase *phase);
WEAK void phase_mark(const char *name);

struct item {
    struct item *next;
    char *text;
    size_t size;
};

static uint16_t sizes[1 << 16], next_size;
static struct item *cache;

static struct item *push(struct item *list)
{
    struct item *item = malloc(sizeof *item);
    size_t size = sizes[next_size++];
    *item = (struct item){list, malloc(size), size};
    item->text[0] = item->text[size - 1] = 1;
    return item;
}

static size_t bytes_in(const struct item *list)
{
    size_t bytes = 0;
    for (; list; list = list->next)
        bytes += list->text[0] * (sizeof *list + list->size);
    return bytes;
}

NOINLINE static void remember(void)
{
    cache = push(cache);
}

/* Builds a list, reads it and lets it go. One item in `keep_every` also adds to a cache that outlives the job. */
NOINLINE static size_t run_job(int items, int keep_every, int discard)
{
    struct phase *phase = phase_begin ? phase_begin("job") : NULL;
    struct item *list = NULL;
    for (int i = 0; i < items; i++) {
        list = push(list);
        if (keep_every && i % keep_every == 0)
            remember();
    }
    size_t bytes = bytes_in(list);
    if (phase && discard) {
        phase_discard(phase);
        return bytes;
    }
    for (struct item *next; list; list = next) {
        next = list->next;
        free(list->text);
        free(list);
    }
    if (phase)
        phase_end(phase);
    return bytes;
}

static void choose_sizes(void)
{
    srand((unsigned)bench_seed());
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        sizes[i] = 8 + rand() % (rand() % 8 ? 56 : 400);
}

static struct shape {
    int items;
    bool discard, mark;
} shape;

enum { ITEMS_A_ROUND = 3000000 };

static void run_round(void)
{
    for (int job = 0; job < ITEMS_A_ROUND / shape.items; job++) {
        if (shape.mark && phase_mark)
            phase_mark("frame");
        CHECK(run_job(shape.items, 0, shape.discard) >= shape.items * sizeof(struct item));
    }
}

/* Prints the time for a block. */
static void time_jobs(struct shape chosen)
{
    shape = chosen;
    choose_sizes();
    print_nanoseconds_each(run_round, 9, 2.0 * ITEMS_A_ROUND);
}

static void requests(void)
{
    time_jobs((struct shape){.items = 600});
}

static void discard(void)
{
    time_jobs((struct shape){.items = 600, .discard = true});
}

/* So small that beginning and ending the phase is most of the work. */
static void tiny(void)
{
    time_jobs((struct shape){.items = 4});
}

static void frames(void)
{
    time_jobs((struct shape){.items = 50, .mark = true});
}

/* Many small jobs, two very large ones, then 12 quiet seconds, so that timed purging has its turn. Prints what is
 * resident after that, and the KiB that are live. */
static void burst(void)
{
    choose_sizes();
    for (int job = 0; job < 322; job++) {
        run_job(job == 200 || job == 201 ? 3000000 : 600, 100, 0);
        if (job > 201)
            usleep(100000);
    }
    malloc_trim(0);
    printf("memory: %ld\n%zu\n", rss_kib(), bytes_in(cache) / 1024);
}

SCENES(SCENE(requests), SCENE(discard), SCENE(tiny), SCENE(frames), SCENE(burst))
