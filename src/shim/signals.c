#include "shim/signals.h"

#include "check/guard.h"
#include "check/scan/resume.h"
#include "check/settings.h"
#include "os/sys.h"
#include "shim/interrupt.h"
#include "shim/live.h"
#include "shim/next.h"
#include "shim/start.h"

#include <stdlib.h>
#include <sys/signalfd.h>

DECLARE_NEXT(sigaction)
DECLARE_NEXT(signal)
DECLARE_NEXT(raise)
DECLARE_NEXT(__sysv_signal)

static bool started, taken, awaited;
/* What the program believes is installed. */
static struct sigaction program_fault_action, program_mark_action;

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void on_mark_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    live_request_report();
    resume_interrupted_call(context, 0);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (guard_report_fault(info, context))
        abort(); /* the instruction cannot be skipped */
    struct sigaction action = program_fault_action;
    if (!is_handler(&action)) {
        /* A real fault happens again on return, and is then fatal. */
        if (action.sa_handler == SIG_DFL || info->si_code > 0)
            NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (action.sa_handler == SIG_DFL && info->si_code <= 0)
            raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        program_fault_action.sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

/* Ours runs with the program's mask and stack, since it calls the program's handler. */
static int install_fault_handler(const struct sigaction *program)
{
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_mask = program->sa_mask};
    ours.sa_flags = (int)(((unsigned)program->sa_flags & ~SA_RESETHAND) | SA_SIGINFO);
    return NEXT(sigaction)(SIGSEGV, &ours, NULL);
}

void signals_start(void)
{
    if (check_settings.guard) {
        NEXT(sigaction)(SIGSEGV, NULL, &program_fault_action);
        install_fault_handler(&program_fault_action);
    }
    if (options.signal) {
        NEXT(sigaction)((int)options.signal, NULL, &program_mark_action);
        sys_catch_signal((int)options.signal, on_mark_signal);
    }
    interrupt_start();
    started = true;
}

bool signals_taken(void)
{
    return LOAD(taken) || LOAD(awaited);
}

static struct sigaction *believed_action(int number)
{
    if (started && number == SIGSEGV && check_settings.guard)
        return &program_fault_action;
    return started && number && number == (int)options.signal ? &program_mark_action : NULL;
}

/* Daemons reset or ignore every signal as they start; only a real handler takes ours away. */
static int set_mark_action(int number, const struct sigaction *action)
{
    STORE(taken, is_handler(action));
    if (!is_handler(action))
        return sys_catch_signal(number, on_mark_signal) ? 0 : -1;
    int result = NEXT(sigaction)(number, action, NULL);
    live_note_signal_taken();
    return result;
}

static int pass_action_on(int number, const struct sigaction *action, struct sigaction *before)
{
    if (NEXT(sigaction)(number, action, before) != 0)
        return -1;
    sighandler_t shown = interrupt_follow(number, before ? before->sa_handler : SIG_DFL);
    if (before && shown != before->sa_handler)
        *before = (struct sigaction){.sa_handler = shown};
    return 0;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    struct sigaction *believed = believed_action(number);
    if (likely(!believed))
        return pass_action_on(number, action, before);
    struct sigaction previous = *believed;
    /* A child of vfork resets its handlers in our memory. */
    if (action && !sys_sandboxed && SYSCALL(getpid) != check_settings.pid)
        return NEXT(sigaction)(number, action, before);
    if (action) {
        *believed = *action;
        if ((number == SIGSEGV ? install_fault_handler(action) : set_mark_action(number, action)) != 0)
            return -1;
    }
    if (before)
        *before = previous;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, before;
    return sigaction(number, &action, &before) == 0 ? before.sa_handler : SIG_ERR;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return believed_action(number) ? set_handler(number, handler, SA_RESTART)
                                   : interrupt_follow(number, NEXT(signal)(number, handler));
}

void signals_note_awaited(const sigset_t *set)
{
    if (options.signal && sigismember(set, (int)options.signal) == 1 && !EXCHANGE(awaited, true))
        live_note_signal_taken();
}

/* A program can also take the signal with no handler, by blocking it and waiting for it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): they are lists, and have their own */
#define AWAITING_SET(function, parameters, arguments) \
    DECLARE_NEXT(function)                            \
    EXPORT int function parameters                    \
    {                                                 \
        signals_note_awaited(set);                    \
        return NEXT(function) arguments;              \
    }

/* clang-format off */
AWAITING_SET(signalfd, (int descriptor, const sigset_t *set, int flags), (descriptor, set, flags))
AWAITING_SET(sigwait, (const sigset_t *set, int *number), (set, number))
AWAITING_SET(sigwaitinfo, (const sigset_t *set, siginfo_t *info), (set, info))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

/* A one-shot handler, such as Node's, gets its default back from the kernel unseen, and then raises the signal. */
EXPORT int raise(int number)
{
    interrupt_follow(number, SIG_DFL);
    return NEXT(raise)(number);
}

/* What `signal` means in strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return believed_action(number) ? set_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                                   : interrupt_follow(number, NEXT(__sysv_signal)(number, handler));
}
