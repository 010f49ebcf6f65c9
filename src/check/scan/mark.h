/* mark.h - following pointers through the heap, conservatively. For a stopped world.
 *
 * Any aligned word that points into a live block, or just past it within its slot, reaches it.
 * A block is read up to the size asked for. */
#ifndef CHECK_SCAN_MARK_H
#define CHECK_SCAN_MARK_H

#include "check/scan/roots.h"
#include "heap/block.h"

/* A live block's mark. A traversal changes blocks of one mark to another. */
enum { MARK_UNSEEN, MARK_REACHED, MARK_LEADER, MARK_HELD, MARK_COUNTED };

struct marker {
    const struct roots *roots;
    struct vector spans; /* those with blocks */
    struct vector huge;  /* those outside the page heap, by address */
    struct range huge_range;
    struct vector pending; /* ranges to read */
    uint8_t *marks;
    size_t mark_count;
    bool *unreached; /* for each page, and false for one more: its span may have a block that is not MARK_REACHED */
    size_t pages;
    bool exhausted; /* memory ran out, so the marks mean nothing */
    /* The traversal in progress. */
    uint8_t from, to;
    const uint8_t *leader;  /* if set, the other leaders that it reaches become MARK_HELD */
    uint64_t blocks, bytes; /* how many it has changed */
};

void marker_open(struct marker *marker, const struct roots *roots);
void marker_close(struct marker *marker);

INLINE uint8_t *mark_of(struct block block)
{
    return &block.span->marks[block.state - block.span->states];
}

/* The live block that `word` points into. */
bool marker_find(const struct marker *marker, uintptr_t word, struct block *block);
/* Changes everything that can be reached from `range`; a range_visitor, with the marker as its context. */
void mark_from_range(struct range range, void *marker);
/* The same from a block's contents. The block's own mark is the caller's to set. */
void mark_from_block(struct marker *marker, struct block block);
/* Visits the readable parts of a live block. */
void marker_read_block(const struct marker *marker, struct block block, range_visitor *visit, void *context);

/* Visits the program's live blocks that have `mark` when their turn comes. */
void marker_each(struct marker *marker, uint8_t mark, void (*visit)(struct block, void *), void *context);

#endif
