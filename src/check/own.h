/* own.h - running libphase's own work inside the program's process, out of its sight.
 *
 * Such work may call malloc, and gets blocks that no check, limit or phase sees. It runs on a large private stack, one
 * piece at a time, with the program's signal handlers, cancellation and errno held off. */
#ifndef CHECK_OWN_H
#define CHECK_OWN_H

#include "os/cpu.h"

/* What malloc must know about this thread before it takes a fast path. */
struct thread_mode {
    struct heap *heap;                 /* where fast paths allocate and free; &heap_none turns them off */
    struct heap *canary_heap;          /* where to allocate when canaries are all that is unusual, or NULL */
    uintptr_t plain_start, plain_size; /* callers whose blocks need no stack */
    bool in_phase;
    bool own;
};

extern HIDDEN __thread struct thread_mode thread_mode;

/* Marks this thread's allocations as libphase's, until own_end is given the result. */
struct thread_mode own_begin(void);
void own_end(struct thread_mode before);

/* Where the program's part of this thread's state ends: the roots that a scan from here must use. */
struct vantage {
    uintptr_t sp;
    uintptr_t registers[SAVED_REGISTERS];
};

/* The frame that calls this must outlive the scan, since it may hold its caller's registers. */
INLINE void vantage_take(struct vantage *vantage)
{
    cpu_save_registers(&vantage->registers);
    vantage->sp = (uintptr_t)vantage;
}

void own_run(void (*work)(void *), void *argument);

/* Around anything that uses the loader or libc's other locks: a child must not inherit such work half done. */
void own_hold_off_fork(void);
void own_allow_fork(void);
void own_after_fork_in_child(void);

#endif
