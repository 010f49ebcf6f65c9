#include "shim/interrupt.h"

#include "check/own.h"
#include "check/scan/resume.h"
#include "check/settings.h"
#include "os/lock.h"
#include "os/sys.h"
#include "shim/live.h"

static bool watching;

static void restore_default(int number)
{
    SYSCALL(rt_sigaction, number, &(struct signal_action){0}, NULL, sizeof(signal_set));
}

static void on_interrupt(int number, siginfo_t *info, void *context)
{
    (void)info;
    if (live_request_last_report(number == SIGINT ? "it was ended by SIGINT" : "it was ended by SIGTERM", number)) {
        /* The report may need what this thread holds. The helper sends the signal again afterwards. */
        if (lock_any_is_mine() || thread_mode.own) {
            resume_interrupted_call(context, 0);
            return;
        }
        /* A second Ctrl-C does not wait. A second SIGTERM does, since `timeout` always sends two. */
        if (number == SIGINT)
            restore_default(SIGINT);
        sys_set_signal_mask(~(signal_bit(SIGNAL_SETXID) | (number == SIGINT ? signal_bit(SIGINT) : 0)));
        /* The thread stays here: a shell that went on would start its next command. */
        live_await_last_report();
    }
    restore_default(number);
    SYSCALL(tgkill, SYSCALL(getpid), SYSCALL(gettid), number);
    sys_set_signal_mask(~signal_bit(number));
}

static void stand_in_for_default(int number)
{
    /* The first process of a pid namespace is not ended by default. */
    if (!sys_signal_action(number).handler && SYSCALL(getpid) != 1)
        sys_catch_signal(number, on_interrupt);
}

static void stand_down(int number)
{
    if (sys_signal_action(number).handler == on_interrupt)
        restore_default(number);
}

void interrupt_start(void)
{
    watching = check_settings.under_command && check_settings.live_reports && !sys_sandboxed;
    if (!watching)
        return;
    stand_in_for_default(SIGINT);
    stand_in_for_default(SIGTERM);
}

void interrupt_stop(void)
{
    if (!EXCHANGE(watching, false))
        return;
    stand_down(SIGINT);
    stand_down(SIGTERM);
}

sighandler_t interrupt_follow(int number, sighandler_t before)
{
    if (LOAD(watching) && (number == SIGINT || number == SIGTERM))
        stand_in_for_default(number);
    return (uintptr_t)before == (uintptr_t)on_interrupt ? SIG_DFL : before;
}
