/* purge.h - when free pages go back to the kernel.
 *
 * Faulting a page in again costs far more than keeping it, so some free memory stays: an allowance that starts small,
 * grows when the program asks again for what was just returned, and decays while it lies unused.
 * All under LOCK_PAGES; counts are in pages. */
#ifndef HEAP_PURGE_H
#define HEAP_PURGE_H

#include "os/base.h"

/* Pages left the free runs. */
void purge_note_taken(size_t first, size_t count);
/* Pages that may hold data joined them. */
void purge_note_freed(size_t first, size_t count);
/* Returns what is due, given how many pages are in use; true if there was any. */
bool purge_if_due(size_t used);
bool purge_everything(void);
size_t purge_unreturned(void);

#endif
