/* orphans.h - the heaps of threads that have ended, waiting for new threads. */
#ifndef HEAP_ORPHANS_H
#define HEAP_ORPHANS_H

#include "heap/heap.h"

void orphans_add(struct heap *heap);
/* The heap that was orphaned last, or a new one. */
struct heap *orphans_adopt_heap(void);
/* Gives a running thread's heap a span with room that no new thread has come for. */
bool orphans_adopt_span(struct heap *heap, unsigned size_class);

#endif
