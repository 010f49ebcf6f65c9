/* placement.h - whether a block made inside a phase joins it, and whether it should lie apart from the phase's spans.
 */
#ifndef PHASE_PLACEMENT_H
#define PHASE_PLACEMENT_H

#include "phase/state.h"
#include "stack/origin.h"

/* Learns which blocks libc lends to its callers. Must precede the first placement_of; never from inside malloc. */
void placement_prepare(void);
/* For each of libphase's own allocations. */
void placement_note_own(struct caller caller);

/* PLACE_INSIDE, PLACE_APART or PLACE_OUTSIDE. */
enum placement placement_of(uint32_t origin, struct caller caller);
/* With stacks off, lets the origin's module use the path that records none. */
void placement_note_caller(uint32_t origin);

/* What has been seen of an origin's blocks decides where the next ones go. */
void placement_note_survivor(uint32_t origin, const struct phase *phase);
/* For a block that was placed apart, and did not outlive its phase after all. */
void placement_note_death(uint32_t origin);

/* Whether ended phases have left this thread so many thin spans of a size class that its blocks should fill those
 * first. This bounds the waste where no stack predicts which blocks survive. */
bool placement_is_crowded(const struct phase_heap *blocks, unsigned size_class);
/* A phase with blocks apart has ended with no survivor. */
void placement_relax(void);

#endif
