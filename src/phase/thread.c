#include "phase/thread.h"

#include "check/own.h"
#include "heap/orphans.h"
#include "phase/lifetime.h"
#include "phase/ownership.h"
#include "stack/module.h"

#include <limits.h>
#include <pthread.h>
#include <utlist.h>

enum { ENDED_KEPT = 16 };

__thread struct locals locals;
struct thread_policy thread_policy;

static pthread_key_t exit_key;
static bool has_exit_key;
/* Under LOCK_THREADS. */
static struct thread *by_descriptor, *ended;
static size_t running, ended_count;

void thread_refresh(void)
{
    if (thread_mode.own)
        return;
    const struct phase *target = locals.target;
    struct heap *heap = !target ? locals.heap : target->blocks && !target->meter.on ? &target->blocks->heap : NULL;
    bool watched = thread_policy.watch_all || locals.ignoring || locals.in_loader;
    thread_mode.heap = heap && !watched ? heap : &heap_none;
    thread_mode.canary_heap = thread_policy.only_canaries && !target && !locals.ignoring ? locals.heap : NULL;
    thread_mode.in_phase = target;
    if (!thread_policy.stacks_off)
        return;
    if (locals.loader_activity != capture_loader_activity())
        locals.program_code = (struct range){0};
    struct range plain =
        target || thread_policy.sort_by_caller ? locals.program_code : (struct range){0, module_loader_range.start};
    thread_mode.plain_start = plain.start;
    thread_mode.plain_size = plain.end - plain.start;
}

static void drop_spare_heaps(struct thread *thread)
{
    while (thread->spare_count)
        phase_heap_retire(thread->spare_heaps[--thread->spare_count]);
}

void thread_trim(void)
{
    if (!locals.thread)
        return;
    drop_spare_heaps(locals.thread);
    heap_retire(locals.heap);
}

/* Under LOCK_THREADS. */
static void forget(struct thread *thread)
{
    DL_DELETE(ended, thread);
    ended_count--;
    HASH_DELETE(hh, by_descriptor, thread);
    sites_free(&thread->sites);
    meta_free(thread, sizeof *thread);
}

/* Under LOCK_THREADS. */
static void bury(struct thread *thread)
{
    drop_spare_heaps(thread);
    orphans_add(thread->heap);
    thread->heap = NULL;
    running--;
    DL_APPEND(ended, thread);
    if (++ended_count > ENDED_KEPT)
        forget(ended);
}

static void on_thread_exit(void *thread)
{
    /* Other keys' destructors still allocate, and may use the task arena, so we wait for glibc's last round. */
    if (++locals.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, thread);
        return;
    }
    lifetime_end_thread();
    lifetime_free_spent(thread); /* before LOCK_THREADS: the quarantine's locks rank ahead of it */
    locals = (struct locals){.ended = true};
    thread_refresh();
    sites_detach();
    lock_take(LOCK_THREADS);
    bury(thread);
    lock_drop(LOCK_THREADS);
}

void threads_start(void)
{
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

/* Under LOCK_THREADS. */
static struct thread *record_for(uintptr_t descriptor)
{
    struct thread *thread;
    HASH_FIND(hh, by_descriptor, &descriptor, sizeof descriptor, thread);
    /* One whose first allocation came late among its destructors never told us that it ended. Its descriptor has. */
    if (thread && thread->heap)
        return thread;
    struct heap *heap = orphans_adopt_heap();
    if (thread && heap) {
        DL_DELETE(ended, thread);
        ended_count--;
    } else if (heap && (thread = meta_alloc(sizeof *thread))) {
        thread->descriptor = descriptor;
        HASH_ADD(hh, by_descriptor, descriptor, sizeof descriptor, thread);
    }
    if (!heap || !thread || !thread->hh.tbl)
        return NULL;
    thread->heap = heap;
    running++;
    return thread;
}

struct thread *thread_attach(void)
{
    if (locals.ended)
        return NULL;
    lock_take(LOCK_THREADS);
    struct thread *thread = record_for(cpu_thread_pointer());
    lock_drop(LOCK_THREADS);
    if (!thread)
        return NULL;
    locals.thread = thread;
    locals.heap = thread->heap;
    sites_attach(&thread->sites);
    thread_refresh();
    if (has_exit_key)
        pthread_setspecific(exit_key, thread); /* last: for a late key this allocates */
    return thread;
}

size_t threads_running(void)
{
    return LOAD(running);
}

/* The other threads vanished wherever they were, so their heaps are never adopted. Their spans still empty and return
 * as the child frees the blocks, like those of a thread that sleeps. */
void threads_after_fork_in_child(void)
{
    struct thread *self = locals.thread;
    if (running == (self != NULL))
        return;
    by_descriptor = ended = NULL;
    running = self != NULL;
    ended_count = 0;
    if (self)
        HASH_ADD(hh, by_descriptor, descriptor, sizeof self->descriptor, self);
}
