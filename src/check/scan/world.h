/* world.h - stopping every other thread, without ptrace. Own work only.
 *
 * The signal is the one that glibc keeps for setuid. Programs cannot block it, wait for it or handle it, so it reaches
 * threads that block everything, and takes no signal from the program. */
#ifndef CHECK_SCAN_WORLD_H
#define CHECK_SCAN_WORLD_H

#include "os/cpu.h"

/* On the stopped thread's own stack. */
struct stopped_thread {
    struct stopped_thread *next;
    const ucontext_t *context;
    uintptr_t descriptor;
    int id;
};

/* Takes every lock, then stops the threads. On failure, holds nothing and returns the reason. */
const char *world_stop(const struct stopped_thread **threads);
void world_resume(void);
void world_after_fork_in_child(void);

#endif
