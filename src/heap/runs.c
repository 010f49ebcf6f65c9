#include "heap/runs.h"

#include "heap/page_map.h"
#include "os/meta.h"

#include <utlist.h>

/* A list for each length below EXACT, then eight for each doubling. */
enum { EXACT = 64, LISTS = 5 * 64, STOCK = 4, BATCH = 16 };

static struct span *lists[LISTS], *spare;
static uint64_t occupied[LISTS / 64];
static size_t spare_count;

bool span_stock_up(void)
{
    if (spare_count >= STOCK)
        return true;
    struct span *batch = meta_alloc(BATCH * sizeof *batch);
    for (size_t i = BATCH; batch && i-- > 0;)
        span_delete(&batch[i]);
    return batch;
}

struct span *span_new(char *base, size_t pages)
{
    struct span *span = spare;
    spare = span->next;
    spare_count--;
    span->start = span->base = base;
    span->pages = pages;
    span->own_mapping = span->guarded = false;
    return span;
}

void span_delete(struct span *span)
{
    LL_PREPEND(spare, span);
    spare_count++;
}

static size_t list_of(size_t pages)
{
    if (pages < EXACT)
        return pages;
    size_t doubling = floor_log2(pages);
    return min_size(EXACT + (doubling - floor_log2(EXACT)) * 8 + (pages >> (doubling - 3) & 7), LISTS - 1);
}

static void name_ends(const struct span *run, struct span *name)
{
    size_t first = page_of(run->base);
    page_map.spans[first] = page_map.spans[first + run->pages - 1] = name;
}

static void insert(struct span *run)
{
    size_t list = list_of(run->pages);
    DL_PREPEND(lists[list], run);
    occupied[list / 64] |= (uint64_t)1 << list % 64;
    name_ends(run, run);
}

static void withdraw(struct span *run)
{
    size_t list = list_of(run->pages);
    DL_DELETE(lists[list], run);
    if (!lists[list])
        occupied[list / 64] &= ~((uint64_t)1 << list % 64);
    name_ends(run, NULL);
}

struct span *runs_at(size_t page)
{
    struct span *span = page_map_get(page);
    return span && LOAD(span->role) == SPAN_FREE ? span : NULL;
}

static void absorb(struct span *run, struct span *neighbour)
{
    if (!neighbour)
        return;
    withdraw(neighbour);
    run->base = neighbour->base < run->base ? neighbour->base : run->base;
    run->pages += neighbour->pages;
    span_delete(neighbour);
}

void runs_add(struct span *run)
{
    absorb(run, runs_at(page_of(run->base) - 1));
    absorb(run, runs_at(page_of(run->base) + run->pages));
    insert(run);
}

struct span *runs_find(size_t pages)
{
    enum { PATIENCE = 16 };
    size_t list = list_of(pages), tries = 0;
    for (struct span *run = lists[list]; run && tries++ < PATIENCE; run = run->next)
        if (run->pages >= pages)
            return run;
    for (list++; list < LISTS; list = align_up(list + 1, 64)) {
        uint64_t longer = occupied[list / 64] >> list % 64;
        if (longer)
            return lists[list + (size_t)__builtin_ctzll(longer)];
    }
    return NULL;
}

void runs_cut(struct span *run, char *base, size_t pages)
{
    size_t before = (size_t)(base - run->base) / PAGE, after = run->pages - before - pages;
    withdraw(run);
    if (before)
        insert(span_new(run->base, before));
    span_delete(run);
    if (after)
        insert(span_new(base + pages * PAGE, after));
}

struct span *runs_next(const struct span *run)
{
    if (run && run->next)
        return run->next;
    for (size_t list = run ? list_of(run->pages) : LISTS; list-- > 0;)
        if (lists[list])
            return lists[list];
    return NULL;
}
