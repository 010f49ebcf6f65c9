/* large.h - blocks that have a span to themselves. */
#ifndef HEAP_LARGE_H
#define HEAP_LARGE_H

#include "heap/heap.h"

struct large_request {
    size_t size; /* at most PTRDIFF_MAX */
    size_t alignment;
    size_t lead; /* bytes of the span before the block */
    bool zero;
    bool unlisted; /* drawn from a phase's reserve, but not one of its blocks */
};

/* Takes a block that the caller must tag. */
bool large_take(struct heap *heap, const struct large_request *request, struct block *block);
void large_free(struct span *span);
/* Makes room for `size` without copying. A huge block may move. */
bool large_resize(struct block *block, size_t size);

#endif
