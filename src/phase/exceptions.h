/* exceptions.h - C++ exceptions that outlive a discard.
 *
 * The exception object is the runtime's, and never joins a phase. But its members, such as a std::string, are made by
 * the program's own code and do. So a discard keeps the blocks that a live exception points to. */
#ifndef PHASE_EXCEPTIONS_H
#define PHASE_EXCEPTIONS_H

#include "phase/state.h"

/* This thread has made an exception object inside a phase. */
void exceptions_note(void *object);
/* Keeps each block of `blocks` that this thread's live exceptions reach through such blocks. */
void exceptions_keep_held(const struct phase_heap *blocks);

#endif
