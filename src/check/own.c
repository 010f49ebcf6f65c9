#include "check/own.h"

#include "check/settings.h"
#include "heap/heap.h"
#include "os/region.h"
#include "os/sys.h"

#include <errno.h>
#include <pthread.h>

/* Demangling and reading debug data both recurse. Only the pages that are touched cost anything. */
#define STACK_SIZE (4 * MIB)
#define SPARE_STACK_SIZE (256 * KIB)

struct check_settings check_settings;
__thread struct thread_mode thread_mode = {.heap = &heap_none};

/* Outside the ranks of lock.h: these are held for long, and taken before any of those. */
static struct lock work_lock, fork_lock;

struct thread_mode own_begin(void)
{
    struct thread_mode before = thread_mode;
    thread_mode = (struct thread_mode){.heap = &heap_none, .own = true};
    return before;
}

void own_end(struct thread_mode before)
{
    thread_mode = before;
}

/* The user can still stop a process whose report is stuck on a full pipe. */
static void allow_fatal_signals(signal_set program_mask)
{
    static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM};
    signal_set fatal = 0;
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (!sys_signal_action(requests[i]).handler)
            fatal |= signal_bit(requests[i]) & ~program_mask;
    SYSCALL(rt_sigprocmask, SIG_UNBLOCK, &fatal, NULL, sizeof fatal);
}

static void *stack_top(void)
{
    static char *stack;
    static alignas(16) char spare[SPARE_STACK_SIZE]; /* for when the address space is exhausted */
    if (!stack)
        stack = region_map(STACK_SIZE, PAGE);
    return stack ? stack + STACK_SIZE : spare + sizeof spare;
}

void own_run(void (*work)(void *), void *argument)
{
    if (lock_is_mine(&work_lock)) {
        work(argument);
        return;
    }
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    lock_acquire(&work_lock);
    signal_set mask = sys_block_signals();
    if (!sys_sandboxed)
        allow_fatal_signals(mask);
    struct thread_mode before = own_begin();
    cpu_call_on_stack(stack_top(), work, argument);
    own_end(before);
    lock_release(&work_lock);
    sys_set_signal_mask(mask);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

void own_hold_off_fork(void)
{
    lock_acquire(&fork_lock);
}

void own_allow_fork(void)
{
    lock_release(&fork_lock);
}

void own_after_fork_in_child(void)
{
    if (!lock_is_mine(&work_lock))
        work_lock = (struct lock){0};
}
