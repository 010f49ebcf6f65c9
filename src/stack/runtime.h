/* runtime.h - whose block a stack makes: the program's, or a piece of the C or C++ runtime's own state.
 *
 * A runtime's state must never join a phase, so every doubt is settled in the runtime's favour. */
#ifndef STACK_RUNTIME_H
#define STACK_RUNTIME_H

#include "stack/module.h"

enum block_owner { OWNER_PROGRAM, OWNER_RUNTIME, OWNER_UNSURE /* the stack is cut short inside a runtime */ };

/* As many frames as it takes to be sure. */
enum { RUNTIME_DEPTH = 24 };

enum block_owner runtime_owner_of(uint32_t origin);
/* The module that called malloc, or NULL. */
const struct module *runtime_caller_of(uint32_t origin);
bool runtime_passes_through(uint32_t origin, enum module_role role);
/* Whether the block is a C++ exception object. */
bool runtime_makes_exception(uint32_t origin);
/* For a function that allocates those, wherever it was linked. */
void runtime_note_exception_maker(uintptr_t function);
bool runtime_makes_exceptions_in(struct range code);

/* Calls each function of libc that allocates for its caller, such as strdup. Meanwhile this thread's malloc must pass
 * each stack to runtime_note_lender. So we learn the real call chains, whatever libc's version. */
void runtime_exercise_lenders(void);
void runtime_note_lender(uint32_t origin);

#endif
