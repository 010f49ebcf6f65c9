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
/* `self`, the calling thread's heap, may keep the span for its next block of that size. It may be NULL. */
void large_free(struct span *span, struct heap *self);
void large_release_kept(struct heap *heap);
/* Makes room for `size` without copying, and returns the block: a huge one may have moved. NULL if it cannot. */
char *large_resize(struct span *span, size_t size, struct heap *self);

#endif
