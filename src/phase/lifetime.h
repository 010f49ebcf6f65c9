/* lifetime.h - opening and closing phases, and each thread's stack of them. */
#ifndef PHASE_LIFETIME_H
#define PHASE_LIFETIME_H

#include "phase/state.h"

struct thread;

/* A phase that no thread holds. */
struct phase *lifetime_open(const char *name, struct caller caller);
/* Ends the phases that this thread began, leaves those that it entered, and discards its own arenas. */
void lifetime_end_thread(void);
void lifetime_free_spent(struct thread *thread);

#endif
