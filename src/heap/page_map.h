/* page_map.h - from an address to its span, and which pages may hold data.
 *
 * The heap is one range, far from other mappings, that grows upwards in steps. Both tables move as it grows; old
 * copies stay mapped, and stay right for every block that a reader can legally ask about.
 *
 * Always: each page of a span in use names it; a free run is named by its first and last page; the rest are NULL.
 * Writes: under LOCK_PAGES. */
#ifndef HEAP_PAGE_MAP_H
#define HEAP_PAGE_MAP_H

#include "heap/span.h"

struct page_map {
    alignas(CACHE_LINE) uintptr_t base;
    size_t pages;
    struct span **spans;
    uint64_t *dirty; /* a bit a page; exact for free pages, and for a span as it was taken */
};

extern HIDDEN struct page_map page_map;

INLINE size_t page_of(const void *address)
{
    return ((uintptr_t)address - page_map.base) >> PAGE_SHIFT;
}

INLINE char *page_address(size_t page)
{
    return (char *)(page_map.base + (page << PAGE_SHIFT));
}

INLINE struct span *page_map_get(size_t page)
{
    /* Acquire pairs with page_map_cover: the table is at least this long. */
    return likely(page < LOAD_ACQUIRE(page_map.pages)) ? LOAD(page_map.spans)[page] : NULL;
}

/* For an address that is known to be in a span of the page heap. */
INLINE struct span *page_map_span_of(const void *address)
{
    return LOAD_ACQUIRE(page_map.spans)[page_of(address)];
}

bool page_map_cover(size_t pages);
void page_map_set(size_t first, size_t count, struct span *span);

size_t page_map_count_dirty(size_t first, size_t count);
void page_map_mark(size_t first, size_t count, bool dirty);
/* Moves `*first` to the next dirty page before `end`, and returns how many follow it in a row: 0 if there is none. */
size_t page_map_next_dirty(size_t *first, size_t end);

#endif
