/* handover.h - what becomes of malloc's blocks when their phase ends or is reset. */
#ifndef PHASE_HANDOVER_H
#define PHASE_HANDOVER_H

#include "phase/state.h"

/* Leaves the phase with no blocks. With `discard`, all but the kept ones are released. The rest are labelled as its
 * survivors, and pass to the enclosing phase or to this thread. */
void handover_blocks(struct phase *phase, bool discard, struct caller caller);
/* Under the checking strategies: reports pointers into what is about to be released. */
void handover_find_escapes(struct phase *phase, struct caller caller);

#endif
