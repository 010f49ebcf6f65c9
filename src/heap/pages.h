/* pages.h - the page heap: spans for every thread, from address space that grows in steps.
 *
 * Each function takes LOCK_PAGES, unless it says otherwise. */
#ifndef HEAP_PAGES_H
#define HEAP_PAGES_H

#include "heap/span.h"

/* A block of this size gets a mapping of its own, so that the kernel moves it and takes its addresses back. */
#define HUGE_MIN (32 * MIB)

/* `base` is where the heap should start: 2 MiB-aligned, with room above it. */
void pages_start(uintptr_t base);
/* Takes and touches `size` bytes, and gives the program no more than these from now on. */
bool pages_fix(size_t size);

struct page_request {
    size_t pages;
    size_t alignment;      /* in bytes; 0 for a page */
    size_t tags;           /* how many slots need a tag */
    bool dense;            /* about to be filled with small blocks, so it may sit in a huge page */
    bool urgent;           /* and every page of it will be written soon */
    bool own;              /* libphase's own use, which may go past a fixed region */
    struct span **reserve; /* pages set aside earlier, to use first; may be NULL */
};

/* Returns a span in the role SPAN_RESERVE, or NULL. */
struct span *pages_take(const struct page_request *request);
void pages_give(struct span *span);
/* Changes the length of a large block's span. Only a huge one can move. */
bool pages_resize(struct span *span, size_t pages);
/* Zeroes a span that was just taken, without touching pages that the kernel has zeroed. Takes no lock. */
void pages_zero(const struct span *span);
/* Returns all free memory to the kernel; true if there was any. */
bool pages_trim(void);

/* The span with blocks in it that covers `address`, or NULL. */
struct span *pages_find(const void *address);
/* Visits every span with blocks in it: pass NULL first. The caller holds LOCK_PAGES. */
struct span *pages_next(const struct span *span);

struct page_totals {
    size_t mapped, used, unreturned; /* bytes of the page heap; the last are free but resident */
    size_t huge_count, huge_bytes, huge_requested;
};

struct page_totals pages_totals(void);
bool pages_verify(void);

#endif
