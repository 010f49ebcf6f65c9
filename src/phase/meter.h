/* meter.h - counting bytes, for PHASE_LIMIT, PHASE_STATS, budgets and summaries.
 *
 * Sizes are as the program asked for them. What is metered never takes a fast path. */
#ifndef PHASE_METER_H
#define PHASE_METER_H

#include "phase/state.h"

/* 0 for none. Set before the first allocation. */
extern HIDDEN size_t meter_heap_limit;

/* Counts `size` for the heap and, unless it is NULL, for `phase`. False, with nothing counted, if a limit forbids it.
 * `credit` is about to be freed, by a realloc. */
bool meter_charge(struct phase *phase, size_t size, size_t credit);
void meter_refund(struct phase *phase, size_t size);
/* Counts a live block that is being freed. */
void meter_note_free(struct block block);

/* The same for phase_alloc, whose chunks the heap has already counted. */
bool meter_charge_bump(struct phase *phase, size_t size);
void meter_rewind_bump(struct phase *phase, size_t bumped);

bool meter_forbids(const struct phase *phase);
/* Takes what the phase holds out of the counts of those that enclose it. */
void meter_detach(struct phase *phase);

#endif
