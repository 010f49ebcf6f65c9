/* block.h - one slot of a span, live or dead: the single lookup that every strategy and check uses. */
#ifndef HEAP_BLOCK_H
#define HEAP_BLOCK_H

#include "heap/page_map.h"
#include "heap/pages.h"

/* Two words, so that it is passed in registers. Neither points to the block, so whoever has the program's last pointer
 * to it must KEEP_VISIBLE that pointer until the block is dead. */
struct block {
    struct span *span;
    uint8_t *state;
};

INLINE struct block block_at(struct span *span, size_t index)
{
    return (struct block){span, span->states + index};
}

INLINE char *block_start(struct block block)
{
    return block.span->start + (size_t)(block.state - block.span->states) * block.span->slot_size;
}

/* Finds the slot of `span` that holds `address`. */
INLINE bool block_in(struct span *span, const void *address, struct block *block)
{
    bool exact;
    if ((uintptr_t)address - (uintptr_t)span->start >= span->capacity * span->slot_size)
        return false;
    *block = block_at(span, span_index(span, address, &exact));
    return true;
}

INLINE bool block_find(const void *address, struct block *block)
{
    struct span *span = page_map_get(page_of(address));
    if (unlikely(!span || !span_has_blocks(span)))
        span = pages_find(address);
    return span && block_in(span, address, block);
}

/* For the start of a slot that is known to be in use. */
INLINE struct block block_of_slot(char *start)
{
    bool exact;
    struct span *span = page_map_span_of(start);
    return (struct block){span, span->states + span_index(span, start, &exact)};
}

INLINE bool block_is_live(struct block block)
{
    return slot_is_live(LOAD(*block.state));
}

/* True when `pointer` is what malloc returned for a block that is still live. */
INLINE bool block_find_live(const void *pointer, struct block *block)
{
    return block_find(pointer, block) && block_start(*block) == pointer && block_is_live(*block);
}

/* The rest is for live blocks. */

INLINE size_t block_size(struct block block)
{
    size_t slack = LOAD(*block.state) & SLOT_SLACK;
    if (likely(slack != SLOT_WIDE))
        return block.span->slot_size - slack;
    return block.span->reciprocal ? block.span->slot_size - *tag_wide(block.state) : block.span->large_size;
}

INLINE uint32_t block_origin(struct block block)
{
    /* Acquire pairs with block_retag: a phase that ends on another thread may have only just made the record. */
    return (LOAD(*block.state) & SLOT_KIND) == SLOT_BARE ? 0 : LOAD_ACQUIRE(*tag_origin(block.state));
}

/* Makes a slot live. The state goes last, so a scan that stops this thread sees a whole tag or none. */
INLINE void *tag_slot(char *start, uint8_t *state, size_t slack, uint32_t origin, uint8_t kind)
{
    if (kind != SLOT_BARE)
        STORE(*tag_origin(state), origin);
    KEEP_VISIBLE(start);
    STORE(*state, (uint8_t)(kind + slack));
    return start;
}

/* The same for any slack. */
INLINE void *block_tag(struct block block, size_t size, uint32_t origin)
{
    size_t slack = block.span->slot_size - size;
    if (!block.span->reciprocal) {
        block.span->large_size = size;
        slack = SLOT_WIDE;
    } else if (slack >= SLOT_WIDE) {
        *tag_wide(block.state) = (uint16_t)slack;
        slack = SLOT_WIDE;
    }
    return tag_slot(block_start(block), block.state, slack, origin, origin ? SLOT_TRACED : SLOT_BARE);
}

/* Gives a block a new origin and kind, unless another thread frees it first. */
INLINE bool block_retag(struct block block, uint32_t origin, uint8_t kind)
{
    uint8_t state = LOAD(*block.state);
    if (!slot_is_live(state))
        return false;
    STORE_RELEASE(*tag_origin(block.state), origin);
    return (state & SLOT_KIND) == kind || COMPARE_EXCHANGE(*block.state, &state, kind | (state & SLOT_SLACK));
}

/* The same, keeping it pinned if it is. */
INLINE void block_relabel(struct block block, uint32_t origin)
{
    block_retag(block, origin, slot_is_plain(LOAD(*block.state)) ? SLOT_TRACED : SLOT_PINNED);
}

/* A bit for each of the TAG_GROUP slots from `group` on. */
INLINE uint64_t span_live_in_group(const struct span *span, size_t group)
{
    return ~cpu_bytes_at_most(span->states + group, SLOT_PINNED - 1);
}

/* Calls `visit` for each live block of a span. */
INLINE void span_each_live(struct span *span, void (*visit)(struct block, void *), void *context)
{
    for (size_t group = 0, reach = LOAD(span->reach); group < reach; group += TAG_GROUP)
        for (uint64_t live = span_live_in_group(span, group); live; live &= live - 1)
            visit(block_at(span, group + (size_t)__builtin_ctzll(live)), context);
}

#endif
