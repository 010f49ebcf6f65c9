/* fast.h - the paths that nearly every allocation and free takes, inlined into each entry point.
 *
 * Each does the common case and tail-calls the rest. When anything unusual is in force, thread_mode.heap is the heap
 * that has nothing, so they fall through without a test of their own.
 *
 * The functions that take no `caller` find it themselves, so that an entry point needs no frame. They must be reached
 * by a tail call, which the Makefile ensures. */
#ifndef SHIM_FAST_H
#define SHIM_FAST_H

#include "check/history.h"
#include "check/own.h"
#include "check/settings.h"
#include "phase/route.h"
#include "stack/capture.h"

/* How a block is asked for: zeroed, by a form of new, and whether failure throws. */
enum { AS_MALLOC = 0, AS_ZEROED = 1, AS_THROWING = 2, AS_NEW = ORIGIN_NEW, AS_NEW_ARRAY = ORIGIN_NEW_ARRAY };

/* Fail with NULL and ENOMEM, or by throwing. Each starts from what the fast path has found out so far. */
void *allocate_from_site(size_t size, unsigned how, struct site *home);
void *allocate_from_hash(size_t size, unsigned how, struct site *site, uint64_t hash);
void *allocate_from_origin(size_t size, unsigned how, uint32_t origin);
void *allocate_aligned(size_t size, unsigned how, struct caller caller, size_t alignment);

void free_slowly(void *pointer, unsigned form);
/* For a traced block in the thread's current heap. */
void free_from_site(char *start, struct block block, struct site *home);
void free_from_hash(char *start, struct block block, struct site *site, uint64_t hash);

/* new.c's: runs the new-handler, or throws. */
void new_handle_failure(void);
/* new.c's: false when the program has replaced some form of new or delete. */
bool new_is_all_ours(void);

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
    struct bin *bin = heap_bin(thread_mode.heap, small_class_of(size));
    if (unlikely(!bin_take(bin, &slot)))
        return false;
    *block = tag_slot(slot.start, slot.state, bin->slot_size - size, origin, traced ? SLOT_TRACED : SLOT_BARE);
    if (how & AS_ZEROED)
        *block = zero_slot(*block, size);
    return true;
}

INLINE bool needs_no_stack(const uintptr_t *slot)
{
    return *slot - thread_mode.plain_start < thread_mode.plain_size;
}

INLINE void *allocate_traced(size_t size, unsigned how, uint32_t origin)
{
    void *block;
    if ((unlikely(thread_mode.in_phase) && unlikely(LOAD(origin_at(origin)->placement) != PLACE_INSIDE)) ||
        !take_small(size, how, origin, true, &block))
        return allocate_from_origin(size, how, origin);
    return block;
}

INLINE void *allocate(size_t size, unsigned how, const uintptr_t *slot)
{
    struct site *site;
    uint64_t hash;
    void *block;
    if (likely(needs_no_stack(slot))) { /* the shorter path would feel a jump the more */
        uint32_t origin = capture_context();
        if (likely(!origin) ? take_small(size, how, 0, false, &block) : take_small(size, how, origin, true, &block))
            return block;
        return allocate_from_origin(size, how, origin);
    }
    if (unlikely(!capture_hash(slot, CAPTURE_ALLOCATION, &site, &hash)))
        return allocate_from_site(size, how, site);
    if (unlikely(hash != site->last_hash))
        return allocate_from_hash(size, how, site, hash);
    return allocate_traced(size, how, site->last_origin);
}

#define ALLOCATE(size, how) allocate(size, how, RETURN_SLOT())

/* The state of the slot that starts at `pointer`, if it is in the thread's current heap; else SLOT_UNUSED. */
INLINE uint8_t find_local(void *pointer, struct block *block)
{
    bool exact;
    struct span *span = page_map_get(page_of(pointer));
    if (unlikely(!span || LOAD(span->heap) != thread_mode.heap))
        return SLOT_UNUSED;
    *block = (struct block){span, span->states + span_index(span, pointer, &exact)};
    return likely(exact) ? LOAD(*block->state) : SLOT_UNUSED;
}

INLINE void free_traced(char *start, struct block block, uint32_t freed)
{
    history_write(start, LOAD(*tag_origin(block.state)), freed, block_size(block));
    heap_put(thread_mode.heap, block, start);
}

INLINE void deallocate(void *pointer, unsigned form, const uintptr_t *slot)
{
    struct block block;
    struct site *site;
    uint64_t hash;
    uint8_t state = find_local(pointer, &block);
    if (likely(slot_is_bare(state)) || (slot_is_plain(state) && unlikely(!check_settings.stacks))) {
        heap_put(thread_mode.heap, block, pointer);
    } else if (unlikely(!slot_is_plain(state))) {
        if (pointer)
            free_slowly(pointer, form);
    } else if (unlikely(!capture_hash(slot, CAPTURE_FREE, &site, &hash))) {
        free_from_site(pointer, block, site);
    } else if (unlikely(hash != site->last_hash)) {
        free_from_hash(pointer, block, site, hash);
    } else {
        free_traced(pointer, block, site->last_origin);
    }
}

#define DEALLOCATE(pointer, form) deallocate(pointer, form, RETURN_SLOT())

#endif
