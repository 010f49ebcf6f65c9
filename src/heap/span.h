/* span.h - a run of pages: free, cut into slots of one size class, or one large block.
 *
 * Owner:   the thread that holds `heap`. Only it writes `taken` and `cursor`.
 * Others:  may mark a live slot freed and then add to `returned`. Lists, `role` and `heap` change under the heap's
 *          lock, which anyone may take, so a span that others have emptied is released while its owner sleeps.
 * Always:  taken - returned counts the slots that are live, held, or claimed by a bin; 0 proves that no free is in
 *          flight. Descriptors are never unmapped, so a stale pointer to one is safe to read. */
#ifndef HEAP_SPAN_H
#define HEAP_SPAN_H

#include "heap/tags.h"
#include "os/cpu.h"

enum span_role {
    SPAN_FREE,    /* in the page heap */
    SPAN_RESERVE, /* set aside for one heap */
    SPAN_LARGE,
    SPAN_CURRENT, /* its bin allocates from it */
    SPAN_PARTIAL, /* worth allocating from */
    SPAN_FULL,
};

struct span {
    /* All that free reads is in the first cache line. */
    alignas(CACHE_LINE) char *start; /* of the first slot */
    uint64_t reciprocal;             /* of slot_size, scaled by 2^64; 0 unless cut into slots */
    uint8_t *states;
    struct heap *heap; /* NULL for a large block outside every phase */
    uint32_t taken, returned;
    int32_t watermark; /* once no more slots than this are out, the span changes role */
    uint16_t capacity, cursor;
    uint8_t size_class, role;
    bool own_mapping; /* a huge block, outside the page heap */
    bool own;         /* holds libphase's own blocks, and no others */
    bool guarded;     /* its last page is inaccessible */
    uint16_t reach;   /* slots from here on have not been claimed since the last reset */
    size_t slot_size;

    char *base; /* `start` lies further on under the checking strategies */
    size_t pages;
    size_t large_size; /* as asked for */
    struct span *prev, *next;
    /* The leak scan's: a byte for each slot, and how many live blocks it has yet to reach. */
    uint8_t *marks;
    unsigned unreached;
};

INLINE int32_t span_outstanding(const struct span *span)
{
    /* Acquire pairs with the updates in heap.c: whoever sees 0 also sees every write to the dead blocks. */
    return (int32_t)(LOAD_ACQUIRE(span->taken) - LOAD_ACQUIRE(span->returned));
}

INLINE bool span_has_blocks(const struct span *span)
{
    return LOAD(span->role) >= SPAN_LARGE;
}

/* The slot that holds `address`, and whether the address is its first byte. Never exact for a large block. */
INLINE size_t span_index(const struct span *span, const void *address, bool *exact)
{
    uint64_t offset = (uintptr_t)address - (uintptr_t)span->start;
    *exact = offset * span->reciprocal < span->reciprocal;
    return (size_t)((__uint128_t)offset * span->reciprocal >> 64);
}

#endif
