/* heap.h - a set of spans that one thread allocates from. Each thread has a heap, and so has each open phase.
 *
 * Owner:  the thread in `holder`, or nobody. Only it touches the bins' caches and claims.
 * Others: free through heap_free, which never touches those.
 *
 * A bin hands out slots from two places: a cache of the blocks freed last, which are still warm, and a claim on
 * up to 64 neighbouring slots of its current span, found by reading their states. There is no free list to corrupt. */
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

#include "heap/block.h"
#include "heap/size_class.h"
#include "os/lock.h"

struct slot {
    char *start;
    uint8_t *state;
};

struct bin {
    alignas(CACHE_LINE) struct slot *top; /* of the cache, which is a stack */
    struct slot *bottom;
    uint64_t claim; /* bit i: the slot i places after `first` */
    struct slot first;
    uint16_t slot_size;
    uint16_t cache_size;
    uint8_t growth;     /* how many spans it has needed; the next is longer */
    uint8_t bequests;   /* spans that ended phases left here since it last needed a new one */
    uint8_t refills;    /* since the cache last grew */
    uint8_t ebb;        /* spans that its frees have opened or emptied since the last refill */
    struct slot *limit; /* the cache takes frees up to here; NULL while it holds what a discard put there */
    struct span *current;
};

struct heap {
    struct bin bins[CLASSES];
    struct span *partial[CLASSES]; /* under the lock */
    struct heap *holder;           /* the thread's own heap stands for the thread */
    void *phase;                   /* NULL for a thread's heap */
    uint16_t name;                 /* of that phase */
    enum lock_name lock;
    bool own;             /* holds libphase's own blocks */
    uint64_t active[2];   /* a bit for each bin that has had a span */
    size_t listed;        /* spans in `full` and the partial lists; under the lock */
    struct span *full;    /* with a phase's large blocks; under the lock */
    struct span *kept[4]; /* of large blocks that this thread has freed */
    size_t last_large_pages;
    struct span *reserve;        /* pages set aside */
    struct pending_frees *batch; /* this thread's frees into other threads' spans, not yet counted there */
    struct heap *next;           /* for whoever keeps it while it is idle */
};

struct heap_policy {
    bool bump;   /* hand out slots in address order, and come back to a span only when most of it is free */
    bool spacer; /* leave each span's first slot unused, so that every block has writable bytes before it */
};

/* Set before the first allocation. */
extern HIDDEN struct heap_policy heap_policy;
/* Has no spans and never gets any: fast paths fail on it without a test of their own. */
extern HIDDEN struct heap heap_none;

/* Heaps are never unmapped. A new one holds itself. */
struct heap *heap_new(void);
/* For a heap that is part of a larger structure, and all zeros. */
void heap_init(struct heap *heap);

INLINE struct bin *heap_bin(struct heap *heap, size_t size_class)
{
    struct bin *bin = &heap->bins[size_class];
    __asm__("" : "+r"(bin)); /* or the compiler works it out again for each field */
    return bin;
}

/* Takes a slot, if the bin has one at hand. */
INLINE bool bin_take(struct bin *bin, struct slot *slot)
{
    if (likely(bin->top != bin->bottom)) {
        *slot = *--bin->top;
        return true;
    }
    uint64_t claim = bin->claim;
    if (unlikely(!claim))
        return false;
    size_t index = cpu_lowest_bit(claim);
    bin->claim = claim & (claim - 1);
    *slot = (struct slot){bin->first.start + index * bin->slot_size, bin->first.state + index};
    return true;
}

/* Gives the bin a new claim; false when memory is exhausted. */
bool heap_refill(struct heap *heap, unsigned size_class);

/* Takes a slot that the caller must tag. */
INLINE bool heap_take(struct heap *heap, unsigned size_class, struct block *block)
{
    struct slot slot;
    while (!bin_take(&heap->bins[size_class], &slot))
        if (!heap_refill(heap, size_class))
            return false;
    *block = (struct block){page_map_span_of(slot.start), slot.state};
    return true;
}

/* Moves a span whose count has reached its watermark to its next role. Any thread. */
void heap_settle(struct span *span);

/* The same, for the owner's own free. */
void heap_settle_after_put(struct span *span, struct bin *bin);

/* Owner only: makes a slot available in its span. True when the span must be settled. */
INLINE bool span_put(struct span *span, uint8_t *state)
{
    uint32_t taken = span->taken - 1;
    STORE(*state, SLOT_FREED);
    /* Release pairs with span_outstanding. After this store another thread may release the span. */
    STORE_RELEASE(span->taken, taken);
    return unlikely((int32_t)(taken - LOAD(span->returned)) <= LOAD(span->watermark));
}

/* Owner only: frees a slot. */
INLINE void heap_put(struct heap *heap, struct block block, char *start)
{
    struct bin *bin = heap_bin(heap, block.span->size_class);
    struct slot *top = bin->top;
    if (unlikely((uintptr_t)top >= (uintptr_t)bin->limit)) {
        bool settle = span_put(block.span, block.state);
        KEEP_VISIBLE(start);
        if (settle)
            heap_settle_after_put(block.span, bin);
        return;
    }
    *top = (struct slot){start, block.state};
    bin->top = top + 1;
    STORE(*block.state, SLOT_CACHED);
    KEEP_VISIBLE(start);
}

/* Frees any block, from the thread whose heap is `self`, which may be NULL. */
void heap_free(struct heap *self, struct block block);
/* Counts the frees that `self` has batched. */
void heap_flush_batch(struct heap *self);

/* The rest is for the owner. */

INLINE void bin_drop_claim(struct bin *bin)
{
    STORE(bin->current->taken, bin->current->taken - count_bits(bin->claim));
    bin->current->cursor = (uint16_t)(bin->first.state - bin->current->states + cpu_lowest_bit(bin->claim));
    bin->claim = 0;
}

/* Empties a bin's cache and claim into its spans. */
void heap_drain(struct heap *heap, unsigned size_class);
/* Lets go of every cache, claim and current span, so that what is empty returns to the page heap. */
void heap_retire(struct heap *heap);
/* Takes over one span with room from an idle heap. */
bool heap_steal(struct heap *heap, struct heap *idle, unsigned size_class);
/* Sets `size` resident bytes aside for this heap's next spans. */
bool heap_reserve(struct heap *heap, size_t size);

bool heap_verify(struct heap *heap);

/* For heap.c and bulk.c, under the heap's lock. */
void heap_unlist(struct heap *heap, struct span *span);
/* Lists a span by how full it is; false, with nothing done, when it is empty. */
bool heap_list(struct heap *heap, struct span *span);

/* Visits the size classes that have had a span. `break` does not leave it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument */
#define FOR_EACH_CLASS(size_class, heap)                              \
    for (size_t word_ = 0; word_ < COUNT_OF((heap)->active); word_++) \
        for (uint64_t rest_ = (heap)->active[word_], size_class;      \
             rest_ && (size_class = 64 * word_ + cpu_lowest_bit(rest_), true); rest_ &= rest_ - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

INLINE void heap_activate(struct heap *heap, unsigned size_class)
{
    heap->active[size_class / 64] |= (uint64_t)1 << size_class % 64;
}

#endif
