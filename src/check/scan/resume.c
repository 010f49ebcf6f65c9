#include "check/scan/resume.h"

#include "os/sys.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

enum { NUMBER_BITS = 10, RESTART_CODE_MAX = 1024, COARSE_TICK_MS = 10, MILLISECOND = 1000000, SECOND = 1000000000 };
#define ALTERNATE_STACK_MIN (64 * KIB)

bool resume_afresh;

/* The innermost handler on this thread that is carrying a call on. */
static __thread void **resumer;
static __thread struct {
    int64_t counted_to; /* the millisecond that the call's timeout runs from; 0 when unknown */
    struct timespec left;
} timed_wait;

/* A call's number under a hash of its registers, since the thread may be in another call when the hint arrives. */
static uintptr_t pack(uint64_t hash, long number)
{
    return hash << NUMBER_BITS | (uintptr_t)(number + 1);
}

uintptr_t resume_hint(int thread)
{
    char path[64], text[256], *at;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    sys_read_file(path, text, sizeof text);
    long number = strtol(text, &at, 10);
    uint64_t hash = 0;
    while (at[0] == ' ' && at[1] == '0') /* the arguments, the stack pointer and the pc */
        hash = scramble(hash ^ strtoull(at, &at, 16));
    return hash && number >= 0 && number + 1 < 1 << NUMBER_BITS ? pack(hash, number) : 0;
}

static long interrupted_call(ucontext_t *context, uintptr_t hint)
{
    uintptr_t pc = (uintptr_t)CONTEXT_PC(context);
    if (CONTEXT_RESULT(context) != -EINTR || !sys_readable(pc - CPU_SYSCALL_LOOK_BACK) || !sys_readable(pc) ||
        !cpu_follows_syscall(pc))
        return -1;
    uint64_t hash = 0;
    for (int i = 0; i < CPU_SYSCALL_ARGUMENTS; i++)
        hash = scramble(hash ^ (uint64_t)*context_syscall_argument(context, i));
    hash = scramble(scramble(hash ^ (uint64_t)CONTEXT_SP(context)) ^ pc);
    long hinted = (long)(hint & low_bits(NUMBER_BITS)) - 1;
    return hint && pack(hash, hinted) == hint ? hinted : context_syscall_number(context);
}

static NOINLINE long restart(const signal_set *mask)
{
    SYSCALL(rt_sigprocmask, SIG_SETMASK, mask, NULL, sizeof *mask);
    return SYSCALL(restart_syscall);
}

/* Whether `restart` was interrupted with its wait still to finish. A signal that was pending arrives between its two
 * system calls. */
static bool is_restarting(const ucontext_t *context)
{
    uintptr_t pc = (uintptr_t)CONTEXT_PC(context), start = (uintptr_t)restart;
    unsigned calls_made = 0;
    if (pc - start >= RESTART_CODE_MAX)
        return false;
    for (uintptr_t at = start + CPU_SYSCALL_LENGTH; at <= pc; at++)
        calls_made += cpu_follows_syscall(at);
    return calls_made < 2 || (calls_made == 2 && cpu_follows_syscall(pc) && CONTEXT_RESULT(context) == -EINTR);
}

static signal_set program_mask(const ucontext_t *context)
{
    signal_set mask;
    memcpy(&mask, &context->uc_sigmask, sizeof mask);
    return mask;
}

/* Handlers that nest in this one would share a small alternate stack with it. */
static bool may_wait_here(const ucontext_t *context)
{
    uintptr_t alternate = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size;
    return (uintptr_t)context - alternate >= size || size >= ALTERNATE_STACK_MIN;
}

/* The kernel remembers a timed wait's deadline until a handler returns, so the wait must go on inside this one. A
 * signal of the program's still ends it with EINTR, as it should. */
static NOINLINE void continue_waiting(ucontext_t *context)
{
    void *again[5];
    void **outer = resumer;
    __builtin_setjmp(again);
    resumer = again;
    CONTEXT_RESULT(context) = restart(&(signal_set){program_mask(context)});
    resumer = outer;
}

static void issue_again(ucontext_t *context, long number)
{
    signal_set pending = 0;
    SYSCALL(rt_sigpending, &pending, sizeof pending);
    if (pending & ~program_mask(context) & ~signal_bit(SIGNAL_SETXID))
        return; /* the program is due an EINTR of its own */
    CONTEXT_PC(context) -= CPU_SYSCALL_LENGTH;
    CONTEXT_RESULT(context) = number;
}

/* This clock costs no system call, whatever the machine's timer. */
static int64_t coarse_milliseconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / MILLISECOND;
}

void resume_begin_wait(void)
{
    timed_wait.counted_to = coarse_milliseconds() + COARSE_TICK_MS; /* so that it never ends early */
}

void resume_end_wait(void)
{
    timed_wait.counted_to = 0;
}

/* Takes the time that has passed off an argument, which is milliseconds or points to a timespec. */
static bool deduct_time(greg_t *timeout, bool in_milliseconds)
{
    if (in_milliseconds ? (int)*timeout < 0 : !*timeout)
        return true;
    if (!timed_wait.counted_to)
        return LOAD(resume_afresh);
    int64_t passed = coarse_milliseconds() - timed_wait.counted_to;
    if (passed <= 0)
        return true;
    timed_wait.counted_to += passed;
    if (in_milliseconds) {
        *timeout = (int)*timeout > passed ? (int)*timeout - passed : 0;
        return true;
    }
    struct timespec left = *(const struct timespec *)*timeout;
    long nanoseconds = left.tv_nsec - passed % 1000 * MILLISECOND + SECOND;
    left = (struct timespec){left.tv_sec - passed / 1000 - 1 + nanoseconds / SECOND, nanoseconds % SECOND};
    timed_wait.left = left.tv_sec < 0 ? (struct timespec){0} : left;
    *timeout = (greg_t)&timed_wait.left;
    return true;
}

/* Nothing says how much of a socket's timeout is left, so it starts again, but only once: a poll keeps its deadline
 * through later signals. */
static bool await_socket(ucontext_t *context, int option, short events)
{
    struct pollfd socket = {(int)*context_syscall_argument(context, 0), events, 0};
    struct timeval limit = {0};
    SYSCALL(getsockopt, socket.fd, SOL_SOCKET, option, &limit, &(socklen_t){sizeof limit});
    if (!limit.tv_sec && !limit.tv_usec)
        return false;
    if (!may_wait_here(context))
        return LOAD(resume_afresh);
    long ready = SYSCALL(ppoll, &socket, 1, (&(struct timespec){limit.tv_sec, limit.tv_usec * 1000}),
                         &(signal_set){program_mask(context)}, sizeof(signal_set));
    if (!ready)
        CONTEXT_RESULT(context) = -EAGAIN;
    return ready > 0;
}

/* Returns whether the call is to be issued again. Otherwise it has its result. */
static bool carry_on(ucontext_t *context, long number)
{
    switch (number) {
    case SYS_clock_nanosleep:
        if (*context_syscall_argument(context, 1) & TIMER_ABSTIME)
            return true;
        __attribute__((fallthrough));
    case SYS_nanosleep:
    case SYS_poll:
    case SYS_futex:
    case SYS_restart_syscall:
        if (!may_wait_here(context))
            return LOAD(resume_afresh) && number != SYS_restart_syscall;
        continue_waiting(context);
        return false;
    /* These have no timeout, or the kernel has written the time that is left into their arguments. */
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_semop:
        return true;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return deduct_time(context_syscall_argument(context, 3), true);
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return deduct_time(context_syscall_argument(context, 3), false);
    case SYS_rt_sigtimedwait:
        return deduct_time(context_syscall_argument(context, 2), false);
    case SYS_io_getevents:
        return deduct_time(context_syscall_argument(context, 4), false);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return await_socket(context, SO_RCVTIMEO, POLLIN);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return await_socket(context, SO_SNDTIMEO, POLLOUT);
    case SYS_connect:
        return LOAD(resume_afresh);
    default:
        return false;
    }
}

void resume_interrupted_call(ucontext_t *context, uintptr_t hint)
{
    if (is_restarting(context))
        __builtin_longjmp(resumer, 1); /* returning would lose the deadline */
    long number = interrupted_call(context, hint);
    if (carry_on(context, number))
        issue_again(context, number);
}
