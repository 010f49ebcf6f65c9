/* runs.h - span descriptors, and the free runs of pages, sorted by length and merged with their neighbours.
 *
 * All under LOCK_PAGES. */
#ifndef HEAP_RUNS_H
#define HEAP_RUNS_H

#include "heap/span.h"

/* Makes sure that the next few span_new calls succeed, so that no change to the heap fails half way. */
bool span_stock_up(void);
struct span *span_new(char *base, size_t pages);
void span_delete(struct span *span);

/* The pages of `run` must be NULL in the page map. */
void runs_add(struct span *run);
/* The free run that begins or ends at `page`, or NULL. */
struct span *runs_at(size_t page);
/* A short run of at least `pages`, or NULL. */
struct span *runs_find(size_t pages);
/* Takes `pages` from `base` on out of `run`. The rest stays free. */
void runs_cut(struct span *run, char *base, size_t pages);
/* Visits the runs from the longest down: pass NULL first. */
struct span *runs_next(const struct span *run);

#endif
