/* ownership.h - which phase a block belongs to, and the heaps that hold phases' blocks.
 *
 * Most blocks belong to the phase whose heap has their span. A block that is expected to outlive its phase is placed
 * apart, in its thread's heap, so that the phase's spans empty whole. Such a block is pinned: it is in the phase's
 * list, its tag names the phase, and free only marks it, leaving the slot for the phase to release. */
#ifndef PHASE_OWNERSHIP_H
#define PHASE_OWNERSHIP_H

#include "phase/state.h"
#include "stack/origin.h"

struct thread;

/* The phase's heap, made on first use. `thread` may be NULL. */
struct phase_heap *phase_heap_of(struct phase *phase, struct thread *thread);
/* Takes back an empty heap. The thread keeps a few, with their spans, for its next phases. */
void phase_heap_release(struct phase_heap *blocks, struct thread *thread);
void phase_heap_retire(struct phase_heap *blocks);
/* Under LOCK_OWNERSHIP. */
struct phase_heap *phase_heap_guest(struct phase_heap *host);

INLINE enum lock_name ownership_lock(const struct phase_heap *blocks)
{
    return LOCK_OWNERSHIP + (blocks->heap.lock - LOCK_HEAP);
}

/* The heap of a live block's phase, or NULL. Unless this thread holds that phase, it may change at once. */
struct phase_heap *owner_of(struct block block);
/* The same, with its LOCK_OWNERSHIP taken when it is not NULL. */
struct phase_heap *owner_lock(struct block block);

/* Whether a live block is to outlive its phase's next discard. */
INLINE bool ownership_is_kept(struct block block)
{
    return origin_labels(block_origin(block)).flags & ORIGIN_KEPT;
}

/* Takes a small block in `home` for the phase; NULL if it must be placed as usual. */
void *apart_allocate(struct phase_heap *blocks, struct heap *home, size_t size, uint32_t origin);
/* Frees a pinned block. False if it has just been unpinned, and is still live. */
bool apart_free(struct block block);
/* Releases the slots of the blocks that have been freed, and drops them from the list. */
void apart_sweep(struct phase_heap *blocks, struct heap *self);
/* Moves a live pinned block to `heir`, or with NULL makes it an ordinary block. False if it was freed first. */
bool apart_pass(struct block block, uint32_t origin, struct phase_heap *heir);

#endif
