/* route.h - every allocation and free that the fast paths do not settle.
 *
 * This is where strategy, phase, limits and injected failures meet: it decides whose block it is and where it goes. */
#ifndef PHASE_ROUTE_H
#define PHASE_ROUTE_H

#include "phase/state.h"

#include <errno.h>

INLINE void *failure(int error)
{
    errno = error;
    return NULL;
}

struct order {
    size_t size;
    size_t alignment; /* a power of two, at least MIN_ALIGNMENT */
    uint32_t origin;
    uint8_t form; /* ORIGIN_NEW, ORIGIN_NEW_ARRAY or 0 */
    bool zero;
    struct caller caller;
    size_t replaces, headroom; /* realloc's: the old size, and how much further the block is likely to grow */
};

/* NULL when it fails; errno is the caller's to set. */
void *route_allocate(struct order *order);
/* For a block outside every phase. A large one may use the pages that `reserve` has set aside. */
void *route_allocate_outside(struct order *order, struct phase_heap *reserve);
/* Whether a block of `size` may stay in a slot of this span. */
INLINE bool slot_suits(const struct span *span, size_t size)
{
    return size <= span->slot_size && (size >= span->slot_size / 2 || span->size_class == 0);
}

/* Whether a block grows by steps so small that it would be copied at every other one, unless given room to spare. */
INLINE bool route_is_creeping(size_t old_size, size_t size)
{
    return size - old_size < old_size / (size > SLOT_MAX ? 4 : 16);
}

/* Resizes a live block; the result has the same owner. */
void *route_resize(struct block block, struct order *order);

/* Reports the allocation if `phase`, which may be NULL, forbids it. */
void route_check_forbidden(const struct phase *phase, const struct order *order);

/* Matches every form of allocation. */
enum { FORM_UNKNOWN = 0xff };

/* Frees a live block. `freed` is the caller's stack. */
void route_free(struct block block, uint32_t freed, uint8_t form, struct caller caller);
/* The same, for a pointer that libphase got from route_allocate_outside. */
void route_free_outside(void *pointer, struct caller caller);

/* Takes a slot by the strategy's rules, with no limit and no phase; the caller must tag it. */
bool route_place(struct heap *heap, const struct order *order, struct block *block);

/* Set once any block has a label that realloc must carry over. */
extern HIDDEN bool route_has_sticky_labels;

#endif
