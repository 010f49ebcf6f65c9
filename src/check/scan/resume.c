#include "check/scan/resume.h"

#include "os/sys.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NUMBER_BITS = 10, RESTART_CODE_MAX = 1024 };
#define ALTERNATE_STACK_MIN (64 * KIB)

/* The innermost handler on this thread that is carrying a call on. */
static __thread void **resumer;

static uint32_t pack(uintptr_t pc, long number)
{
    return (uint32_t)(pc << NUMBER_BITS | (uintptr_t)(number + 1));
}

uint32_t resume_hint(int thread)
{
    char path[64], text[256];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    sys_read_file(path, text, sizeof text);
    const char *pc = strrchr(text, ' ');
    long number = strtol(text, NULL, 10);
    return pc && number >= 0 && number + 1 < 1 << NUMBER_BITS ? pack(strtoull(pc, NULL, 16), number) : 0;
}

static long interrupted_call(const ucontext_t *context, uint32_t hint)
{
    uintptr_t pc = (uintptr_t)CONTEXT_PC(context);
    long hinted = (long)(hint & low_bits(NUMBER_BITS)) - 1;
    if (CONTEXT_RESULT(context) != -EINTR || !sys_readable(pc - CPU_SYSCALL_LOOK_BACK) || !sys_readable(pc - 1) ||
        !cpu_follows_syscall(pc))
        return -1;
    return hint && pack(pc, hinted) == hint ? hinted : cpu_syscall_number_before(pc);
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

/* The kernel remembers a timed wait's deadline until a handler returns, so the wait must go on inside this one. A
 * signal of the program's still ends it with EINTR, as it should. */
static NOINLINE void continue_waiting(ucontext_t *context)
{
    void *again[5];
    /* Handlers that nest in this one would share a small alternate stack with it. */
    uintptr_t alternate = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size;
    if ((uintptr_t)again - alternate < size && size < ALTERNATE_STACK_MIN)
        return;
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

void resume_interrupted_call(ucontext_t *context, uint32_t hint)
{
    if (is_restarting(context))
        __builtin_longjmp(resumer, 1); /* returning would lose the deadline */
    long number = interrupted_call(context, hint);
    switch (number) {
    case SYS_clock_nanosleep:
        if (context_syscall_argument(context, 1) & TIMER_ABSTIME) {
            issue_again(context, number);
            break;
        }
        __attribute__((fallthrough));
    case SYS_nanosleep:
    case SYS_poll:
    case SYS_futex:
    case SYS_restart_syscall:
        continue_waiting(context);
        break;
    /* These keep no deadline, so a timed one gets its EINTR, as it does after SIGSTOP. */
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_rt_sigtimedwait:
        if (number == SYS_rt_sigtimedwait ? context_syscall_argument(context, 2) != 0
                                          : (int)context_syscall_argument(context, 3) >= 0)
            break;
        __attribute__((fallthrough));
    /* The kernel has written the time that is left into their arguments. */
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_pause:
    case SYS_rt_sigsuspend:
        issue_again(context, number);
        break;
    default:
        break;
    }
}
