/* thread.h - each thread's heap and stack of phases, from its first allocation to its end. */
#ifndef PHASE_THREAD_H
#define PHASE_THREAD_H

#include "os/hash.h"
#include "phase/state.h"
#include "stack/capture.h"

enum { SPENT_HANDLES = 32, SPARE_HEAPS = 4, EXCEPTIONS_KEPT = 8 };

/* Outlives its thread for a while: the next thread on the same stack finds its sites warm. */
struct thread {
    struct heap *heap; /* NULL once the thread has ended */
    struct phase_heap *spare_heaps[SPARE_HEAPS];
    size_t spare_count;
    struct phase *spent[SPENT_HANDLES]; /* reused oldest first, so that a stale handle is caught for a while */
    size_t spent_next;
    void *exceptions[EXCEPTIONS_KEPT]; /* the newest that were made inside a phase, first; some may have been freed */
    struct site_table sites;
    uintptr_t descriptor;
    UT_hash_handle hh;
    struct thread *prev, *next; /* among the ended ones */
};

/* In TLS, where the leak scan sees these phases. */
struct locals {
    struct thread *thread; /* NULL before the first allocation, and once it has ended */
    struct heap *heap;     /* the thread's */
    struct phase *top;     /* of its stack of phases */
    struct phase *target;  /* where malloc draws from */
    struct phase *temp, *task;
    struct range program_code; /* the last module outside the runtimes that called malloc */
    unsigned loader_activity;  /* when that was true */
    unsigned ignoring;         /* nested calls of __lsan_disable */
    uint8_t exit_rounds;
    bool ended;
    bool has_thrown; /* the thread's `exceptions` may hold a live one */
    bool in_loader;  /* dlopen was called inside a phase, and may still be running constructors */
};

extern HIDDEN __thread struct locals locals;

struct thread_policy {
    bool watch_all;      /* no allocation or free may take a fast path */
    bool only_canaries;  /* and yet a new block needs nothing else */
    bool stacks_off;     /* most allocations need no origin */
    bool sort_by_caller; /* even outside phases, those made by the runtimes need one */
};

extern HIDDEN struct thread_policy thread_policy;

void threads_start(void);
struct thread *thread_attach(void);

/* NULL when the thread has ended, or memory has run out. */
INLINE struct thread *thread_get(void)
{
    return likely(locals.thread) ? locals.thread : thread_attach();
}

/* Brings thread_mode up to date with `locals`. */
void thread_refresh(void);
/* Gives back what this thread holds without using it. */
void thread_trim(void);

size_t threads_running(void);
void threads_after_fork_in_child(void);

#endif
