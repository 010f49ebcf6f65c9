/* fast.h - the paths that nearly every allocation and free takes, inlined into each entry point.
 *
 * Each does the common case and tail-calls the rest. When anything unusual is in force, thread_mode.heap is the heap
 * that has nothing, so they fall through without a test of their own. */
#ifndef SHIM_FAST_H
#define SHIM_FAST_H

#include "check/history.h"
#include "check/own.h"
#include "check/settings.h"
#include "phase/route.h"
#include "stack/capture.h"

/* How a block is asked for: zeroed, by a form of new, and whether failure throws. */
enum { AS_MALLOC = 0, AS_ZEROED = 1, AS_THROWING = 2, AS_NEW = ORIGIN_NEW, AS_NEW_ARRAY = ORIGIN_NEW_ARRAY };

/* Fail with NULL and ENOMEM, or by throwing. */
void *allocate_slowly(size_t size, unsigned how, struct caller caller, uint32_t origin, size_t alignment);
void *allocate_after_search(size_t size, unsigned how, struct caller caller);
void *allocate_aligned(size_t size, unsigned how, struct caller caller, size_t alignment);
void free_slowly(void *pointer, unsigned form, struct caller caller);
/* For a live block in the thread's current heap, when the guess at the stack has failed. */
void free_after_search(void *pointer, struct caller caller);

/* new.c's: runs the new-handler, or throws. */
void new_handle_failure(void);

INLINE void *zero_slot(void *start, size_t size)
{
    enum { INLINE_MAX = 64 };
    if (size > INLINE_MAX)
        return memset(start, 0, size);
    /* Slots come in steps of 16, so whole steps may be written. */
    char *bytes = start;
    size_t last = (max_size(size, 1) - 1) & ~(size_t)15, second = min_size(last, 16);
    memset(bytes, 0, 16);
    memset(bytes + second, 0, 16);
    memset(bytes + last - second, 0, 16);
    memset(bytes + last, 0, 16);
    return start;
}

INLINE bool take_small(size_t size, unsigned how, uint32_t origin, bool traced, void **block)
{
    struct slot slot;
    if (unlikely(size > SMALL_MAX))
        return false;
    struct bin *bin = &thread_mode.heap->bins[small_class_of(size)];
    if (unlikely(!bin_take(bin, &slot)))
        return false;
    *block = tag_slot(slot.start, slot.state, bin->slot_size - size, origin, traced ? SLOT_TRACED : SLOT_BARE);
    if (how & AS_ZEROED)
        *block = zero_slot(*block, size);
    return true;
}

INLINE void *allocate_from(size_t size, unsigned how, struct caller caller, uint32_t origin)
{
    void *block;
    if ((thread_mode.in_phase && unlikely(LOAD(origin_at(origin)->placement) != PLACE_INSIDE)) ||
        !take_small(size, how, origin, true, &block))
        return allocate_slowly(size, how, caller, origin, MIN_ALIGNMENT);
    return block;
}

INLINE bool needs_no_stack(const void *return_address)
{
    return (uintptr_t)return_address - thread_mode.plain_start < thread_mode.plain_size;
}

INLINE void *allocate_traced(size_t size, unsigned how, struct caller caller)
{
    uint32_t origin;
    if (unlikely(!capture_guess(caller, CAPTURE_ALLOCATION, &origin)))
        return allocate_after_search(size, how, caller);
    return allocate_from(size, how, caller, origin);
}

INLINE bool take_plain(size_t size, unsigned how, void **block)
{
    uint32_t origin = capture_context();
    return likely(!origin) ? take_small(size, how, 0, false, block) : take_small(size, how, origin, true, block);
}

/* The body of an entry point. A macro, so that CALLER is that entry point's, and costs nothing where it is not used. */
#define RETURN_ALLOCATED(size, how)                                                    \
    do {                                                                               \
        void *block;                                                                   \
        if (!needs_no_stack(__builtin_return_address(0)))                              \
            return allocate_traced(size, how, CALLER());                               \
        if (likely(take_plain(size, how, &block)))                                     \
            return block;                                                              \
        return allocate_slowly(size, how, CALLER(), capture_context(), MIN_ALIGNMENT); \
    } while (0)

/* Whether `pointer` is an ordinary live block in the thread's current heap. */
INLINE bool find_local(void *pointer, struct block *block)
{
    bool exact;
    struct span *span = page_map_get(page_of(pointer));
    if (unlikely(!span || LOAD(span->heap) != thread_mode.heap))
        return false;
    *block = (struct block){span, span->states + span_index(span, pointer, &exact), pointer};
    return likely(exact) && likely(slot_is_plain(LOAD(*block->state)));
}

INLINE void free_local(struct block block, uint32_t freed)
{
    history_write(block.start, block_origin(block), freed, block_size(block));
    heap_put(thread_mode.heap, block);
}

#define FREE(pointer, form)                                         \
    do {                                                            \
        struct block block;                                         \
        uint32_t freed;                                             \
        if (unlikely(!find_local(pointer, &block))) {               \
            if (pointer)                                            \
                free_slowly(pointer, form, CALLER());               \
        } else if (!check_settings.stacks) {                        \
            heap_put(thread_mode.heap, block);                      \
        } else if (capture_guess(CALLER(), CAPTURE_FREE, &freed)) { \
            free_local(block, freed);                               \
        } else {                                                    \
            free_after_search(pointer, CALLER());                   \
        }                                                           \
    } while (0)

#endif
