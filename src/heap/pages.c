#include "heap/pages.h"

#include "heap/page_map.h"
#include "heap/purge.h"
#include "heap/runs.h"
#include "os/lock.h"
#include "os/region.h"
#include "os/sys.h"

#include <errno.h>
#include <sys/mman.h>
#include <utlist.h>

#define STEP_MIN (4 * MIB)
#define STEP_MAX (64 * MIB)
#define SKIP_MAX (MIB * MIB)
#define HUGE_PAGES_FROM (32 * MIB)

static char *top;           /* where the heap grows next */
static size_t mapped, used; /* pages */
static size_t fixed_pages;  /* 0 unless the region is fixed */
static size_t dense_credit; /* pages of small blocks taken since the last huge page */
static struct span *huge_spans;

void pages_start(uintptr_t base)
{
    page_map.base = base;
    top = (char *)base;
}

static int map_at_top(size_t size)
{
    int error = region_map_at((uintptr_t)top, size);
    if (error)
        return error;
    if (!page_map_cover(page_of(top + size))) {
        region_unmap(top, size);
        return -ENOMEM;
    }
    if (!fixed_pages)
        SYSCALL(madvise, top, size, MADV_NOHUGEPAGE);
    runs_add(span_new(top, size / PAGE));
    top += size;
    mapped += size / PAGE;
    return 0;
}

/* Adds a run of at least `size` bytes, stepping over anything that the program has mapped in the way. */
static bool grow(size_t size)
{
    size_t step = align_up(max_size(size, min_size(max_size(mapped * PAGE / 4, STEP_MIN), STEP_MAX)), HUGE_PAGE);
    char *before = top;
    for (size_t skip = STEP_MAX; skip <= SKIP_MAX; skip *= 2) {
        int error = map_at_top(step);
        if (error && (error == -EEXIST || step > size))
            error = map_at_top(size);
        if (!error)
            return span_stock_up();
        if (error != -EEXIST)
            break;
        top += skip;
    }
    top = before;
    return false;
}

/* Gives back the addresses, and the commit charge, of a long free run at the top. */
static void shrink(void)
{
    struct span *run = runs_at(page_of(top) - 1);
    if (fixed_pages || !run || run->pages < 2 * STEP_MAX / PAGE || !span_stock_up())
        return;
    char *start = (char *)align_up((uintptr_t)run->base + STEP_MAX, HUGE_PAGE);
    size_t pages = (size_t)(top - start) / PAGE;
    if (page_map_count_dirty(page_of(start), pages))
        return;
    runs_cut(run, start, pages);
    region_unmap(start, pages * PAGE);
    mapped -= pages;
    top = start;
}

bool pages_fix(size_t size)
{
    size = align_up(size, PAGE);
    lock_take(LOCK_PAGES);
    fixed_pages = size / PAGE;
    bool taken = size && span_stock_up() && map_at_top(size) == 0;
    if (taken) {
        region_touch(top - size, size);
        region_stockpile(align_up(size / 2 + 32 * MIB, PAGE)); /* tags for the smallest blocks, and our tables */
    }
    lock_drop(LOCK_PAGES);
    return taken;
}

/* Fills the huge page that an allocation ending at `end` has just entered, if small blocks are what the heap is
 * growing by. Asking only for this moment keeps the heap one mapping, and keeps khugepaged from refilling holes. */
static void consider_huge_page(const struct span *run, char *base, char *end)
{
    char *huge = (char *)align_down((uintptr_t)end - 1, HUGE_PAGE);
    size_t first = page_of(huge), count = HUGE_PAGE / PAGE;
    if (huge < base || end - huge > (ptrdiff_t)HUGE_PAGE / 2 || dense_credit < count / 2 || fixed_pages ||
        used < HUGE_PAGES_FROM / PAGE || huge + HUGE_PAGE > run->base + run->pages * PAGE ||
        page_map_count_dirty(first, count))
        return;
    dense_credit = 0;
    SYSCALL(madvise, huge, HUGE_PAGE, MADV_HUGEPAGE);
    SYSCALL(madvise, huge, HUGE_PAGE, MADV_POPULATE_WRITE);
    SYSCALL(madvise, huge, HUGE_PAGE, MADV_NOHUGEPAGE);
    purge_note_freed(first, count);
}

static void occupy(struct span *run, char *base, size_t pages)
{
    consider_huge_page(run, base, base + pages * PAGE);
    runs_cut(run, base, pages);
    purge_note_taken(page_of(base), pages);
    used += pages;
}

static void vacate(struct span *run)
{
    size_t first = page_of(run->base);
    page_map_set(first, run->pages, NULL);
    purge_note_freed(first, run->pages);
    used -= run->pages;
    runs_add(run);
    if (!fixed_pages && purge_if_due(used))
        shrink();
}

static struct span *take_from_reserve(struct span **reserve, size_t pages)
{
    struct span *span = span_new((*reserve)->base, pages);
    (*reserve)->base += pages * PAGE;
    (*reserve)->pages -= pages;
    if (!(*reserve)->pages) {
        STORE((*reserve)->role, SPAN_FREE);
        span_delete(*reserve);
        *reserve = NULL;
    }
    return span;
}

static struct span *take_from_runs(const struct page_request *request, size_t alignment)
{
    size_t padded = request->pages + alignment / PAGE - 1;
    bool confined = fixed_pages && !request->own;
    if (confined && used + request->pages > fixed_pages)
        return NULL;
    struct span *run = runs_find(padded);
    if (!run && !confined && grow(padded * PAGE))
        run = runs_at(page_of(top) - 1);
    if (!run)
        return NULL;
    char *base = (char *)align_up((uintptr_t)run->base, alignment);
    dense_credit += request->dense ? request->pages : 0;
    occupy(run, base, request->pages);
    return span_new(base, request->pages);
}

static struct span *take_own_mapping(size_t pages, size_t alignment)
{
    char *base = region_map(pages * PAGE, alignment);
    if (!base)
        return NULL;
    struct span *span = span_new(base, pages);
    span->own_mapping = true;
    return span;
}

/* A huge span's `prev` and `next` may be in a phase's list, so a second descriptor stands for it in ours. */
static void list_huge(struct span *span)
{
    struct span *entry = span_new((char *)span, 0);
    DL_APPEND(huge_spans, entry);
}

static struct span *huge_entry(const struct span *span)
{
    struct span *entry;
    DL_SEARCH_SCALAR(huge_spans, entry, base, (const char *)span);
    return entry;
}

static struct span *take(const struct page_request *request)
{
    size_t alignment = max_size(request->alignment, PAGE);
    if (request->reserve && *request->reserve && (*request->reserve)->pages >= request->pages && alignment == PAGE)
        return take_from_reserve(request->reserve, request->pages);
    if (!fixed_pages && request->tags && request->pages * PAGE + alignment > HUGE_MIN) {
        struct span *span = take_own_mapping(request->pages, alignment);
        /* Under an address-space limit, the heap may already hold what the kernel now refuses. */
        if (span || !runs_find(request->pages + alignment / PAGE - 1))
            return span;
    }
    return take_from_runs(request, alignment);
}

struct span *pages_take(const struct page_request *request)
{
    lock_take(LOCK_PAGES);
    uint8_t *states = request->tags ? tags_take(request->tags) : NULL;
    struct span *span = (states || !request->tags) && span_stock_up() ? take(request) : NULL;
    if (span) {
        span->states = states;
        span->own = request->own;
        STORE(span->role, SPAN_RESERVE);
        if (span->own_mapping)
            list_huge(span);
        else
            page_map_set(page_of(span->base), span->pages, span);
    } else if (states) {
        tags_give(states);
    }
    bool fresh = span && request->urgent && !fixed_pages && !page_map_count_dirty(page_of(span->base), span->pages);
    lock_drop(LOCK_PAGES);
    if (fresh) /* one call costs less than a fault for each page */
        region_touch(span->base, span->pages * PAGE);
    return span;
}

void pages_give(struct span *span)
{
    lock_take(LOCK_PAGES);
    if (span->states)
        tags_give(span->states);
    span->reciprocal = 0;
    STORE(span->heap, NULL);
    STORE(span->role, SPAN_FREE);
    if (span->own_mapping) {
        struct span *entry = huge_entry(span);
        DL_DELETE(huge_spans, entry);
        span_delete(entry);
        region_unmap(span->base, span->pages * PAGE);
        span_delete(span);
    } else {
        vacate(span);
    }
    lock_drop(LOCK_PAGES);
}

static bool extend(struct span *span, size_t extra)
{
    char *end = span->base + span->pages * PAGE;
    struct span *run = runs_at(page_of(end));
    size_t room = run ? run->pages : 0;
    if (room < extra && !fixed_pages && end + room * PAGE == top && grow((extra - room) * PAGE))
        run = runs_at(page_of(end));
    if (!run || run->pages < extra || (fixed_pages && used + extra > fixed_pages))
        return false;
    occupy(run, end, extra);
    page_map_set(page_of(end), extra, span);
    return true;
}

static bool resize(struct span *span, size_t pages)
{
    if (span->own_mapping) {
        char *moved = pages * PAGE < HUGE_MIN / 8 ? NULL : region_remap(span->base, span->pages * PAGE, pages * PAGE);
        if (moved)
            span->start = span->base = moved;
        return moved;
    }
    if (pages > span->pages)
        return (fixed_pages || pages * PAGE < HUGE_MIN) && extend(span, pages - span->pages);
    vacate(span_new(span->base + pages * PAGE, span->pages - pages));
    return true;
}

bool pages_resize(struct span *span, size_t pages)
{
    lock_take(LOCK_PAGES);
    bool resized = span_stock_up() && resize(span, pages);
    if (resized) {
        span->pages = pages;
        span->slot_size = pages * PAGE;
        span->large_size = min_size(span->large_size, span->slot_size);
    }
    lock_drop(LOCK_PAGES);
    return resized;
}

void pages_zero(const struct span *span)
{
    if (span->own_mapping)
        return;
    size_t first = page_of(span->base), end = first + span->pages;
    for (size_t count; (count = page_map_next_dirty(&first, end)); first += count)
        memset(page_address(first), 0, count * PAGE);
}

bool pages_trim(void)
{
    lock_take(LOCK_PAGES);
    bool purged = !fixed_pages && purge_everything();
    shrink();
    lock_drop(LOCK_PAGES);
    return purged;
}

struct span *pages_find(const void *address)
{
    struct span *span = page_map_get(page_of(address));
    if (!span) {
        lock_take(LOCK_PAGES);
        for (struct span *entry = huge_spans; entry && !span; entry = entry->next) {
            struct span *huge = (struct span *)entry->base;
            span = (uintptr_t)address - (uintptr_t)huge->base < huge->pages * PAGE ? huge : NULL;
        }
        lock_drop(LOCK_PAGES);
    }
    return span && span_has_blocks(span) ? span : NULL;
}

struct span *pages_next(const struct span *span)
{
    struct span *entry = span && span->own_mapping ? huge_entry(span)->next : huge_spans;
    if (!span || !span->own_mapping) {
        for (size_t page = span ? page_of(span->base) + span->pages : 0; page < page_map.pages;) {
            struct span *next = page_map.spans[page];
            if (next && span_has_blocks(next))
                return next;
            page += next ? next->pages : 1;
        }
    }
    while (entry && !span_has_blocks((struct span *)entry->base))
        entry = entry->next;
    return entry ? (struct span *)entry->base : NULL;
}

struct page_totals pages_totals(void)
{
    lock_take(LOCK_PAGES);
    struct page_totals totals = {.mapped = mapped * PAGE, .used = used * PAGE, .unreturned = purge_unreturned() * PAGE};
    for (const struct span *entry = huge_spans; entry; entry = entry->next) {
        totals.huge_count++;
        totals.huge_requested += ((const struct span *)entry->base)->large_size;
        totals.huge_bytes += ((const struct span *)entry->base)->pages * PAGE;
    }
    lock_drop(LOCK_PAGES);
    return totals;
}

bool pages_verify(void)
{
    size_t in_use = 0, listed = 0, dirty = 0;
    bool sound = true;
    lock_take(LOCK_PAGES);
    for (size_t page = 0; page < page_map.pages; page++) {
        const struct span *span = page_map.spans[page];
        if (!span)
            continue;
        size_t offset = page - page_of(span->base);
        bool vacant = LOAD(span->role) == SPAN_FREE;
        sound &= offset < span->pages && (!vacant || offset == 0 || offset == span->pages - 1);
        in_use += !vacant;
    }
    for (const struct span *run = runs_next(NULL); run; run = runs_next(run)) {
        size_t first = page_of(run->base);
        sound &= runs_at(first) == run && runs_at(first + run->pages - 1) == run && !runs_at(first + run->pages);
        listed += run->pages;
        dirty += page_map_count_dirty(first, run->pages);
    }
    sound &= in_use == used && listed + used == mapped && dirty == purge_unreturned();
    lock_drop(LOCK_PAGES);
    return sound;
}
