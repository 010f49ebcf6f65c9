/* escape.h - finds pointers into a phase that is about to be discarded, under the checking strategies.
 *
 * Stacks and registers are not searched: a dead local variable looks just like a live one. */
#ifndef CHECK_ESCAPE_H
#define CHECK_ESCAPE_H

#include "heap/block.h"

struct escape_search {
    /* Whether a live block goes with the discard. It is called in a stopped world. */
    bool (*is_doomed)(struct block block, const void *phase);
    const void *phase;
    struct range bookkeeping; /* the phase's own handle, which points into it by right */
    uint16_t name;
    struct caller caller;
};

/* Reports each block that something outside the phase points to. */
void escape_search(const struct escape_search *search);

#endif
