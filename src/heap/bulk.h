/* bulk.h - what happens to a phase's heap as a whole. For its owner.
 *
 * After either operation the heap holds no blocks. It keeps an empty span for each size class, ready for the next
 * phase. */
#ifndef HEAP_BULK_H
#define HEAP_BULK_H

#include "heap/heap.h"

typedef void block_visitor(struct block block, void *context);

/* `visit` runs under the heap's lock, and must not free into it. */
void bulk_each_live(struct heap *heap, block_visitor *visit, void *context);
/* Releases every block. */
void bulk_discard(struct heap *heap);
/* Whether any block is live or held. Cheap when none is. */
bool bulk_has_blocks(struct heap *heap);
/* Passes the spans that hold blocks to `heir`, which the same thread holds. The thin ones count as bequests of
 * `thread`, that thread's own heap. */
void bulk_bequeath(struct heap *heap, struct heap *heir, struct heap *thread);

#endif
