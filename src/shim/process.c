#include "shim/process.h"

#include "check/canary.h"
#include "check/compose.h"
#include "check/fault.h"
#include "check/leaks.h"
#include "check/quarantine.h"
#include "check/scan/world.h"
#include "check/settings.h"
#include "check/sink.h"
#include "heap/block.h"
#include "os/descriptor.h"
#include "os/loader.h"
#include "os/sys.h"
#include "phase/thread.h"
#include "shim/interrupt.h"
#include "shim/live.h"
#include "shim/lsan.h"
#include "shim/next.h"
#include "shim/start.h"
#include "stack/frame.h"
#include "stack/walk.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

extern void *__libc_stack_end;
void _IO_list_lock(void), _IO_list_unlock(void), _IO_list_resetlock(void);

static __thread bool locked_for_fork;

static void announce(void)
{
    if (check_settings.report_path && check_settings.json && !sys_sandboxed)
        compose_message(REPORT_START, NULL);
}

static void before_fork(void)
{
    leaks_before_fork();
    locked_for_fork = !__libc_single_threaded;
    if (!locked_for_fork)
        return;
    own_hold_off_fork();
    /* glibc takes this after the handlers, while its holder may be waiting to allocate. */
    _IO_list_lock();
    lock_take_all();
}

static void unlock_after_fork(void (*unlock_streams)(void))
{
    if (!locked_for_fork)
        return;
    lock_drop_all();
    unlock_streams();
    own_allow_fork();
}

static void after_fork_in_parent(void)
{
    unlock_after_fork(_IO_list_unlock);
}

static size_t live_size(const void *pointer)
{
    struct block block;
    return block_find_live(pointer, &block) ? block_size(block) : 0;
}

static void after_fork_in_child(void)
{
    unlock_after_fork(_IO_list_resetlock);
    if (locked_for_fork) {
        own_after_fork_in_child();
        world_after_fork_in_child();
        loader_after_fork_in_child();
        descriptors_after_fork_in_child(live_size);
    }
    leaks_after_fork_in_child(threads_running() > 1);
    threads_after_fork_in_child();
    sink_after_fork_in_child();
    if (!sys_sandboxed)
        check_settings.pid = (int)SYSCALL(getpid);
    if (check_settings.pid == 1)
        interrupt_stop();
    announce();
    live_start();
}

/* A child of vfork, or of a raw clone, ran no fork handler: it shares our state, or has it half changed. */
static bool is_known_process(void)
{
    return !sys_sandboxed && SYSCALL(getpid) == check_settings.pid;
}

static void say_unchecked(const char *reason)
{
    if (check_settings.report_path)
        compose_message(REPORT_UNCHECKED, reason);
}

bool process_check(const struct vantage *vantage)
{
    static int checked_pid;
    bool wanted = check_settings.report_path || check_settings.usage;
    /* With a lock of ours held, this is a signal handler that interrupted the heap: nothing can be trusted. */
    if (!(wanted || check_settings.leaks || check_settings.debug) || !is_known_process() || lock_any_is_mine() ||
        EXCHANGE(checked_pid, check_settings.pid) == check_settings.pid)
        return fault_count();
    live_stop_reporting();
    if (!malloc_is_ours) {
        say_unchecked("the program's malloc is not libphase's");
        return false;
    }
    if (check_settings.debug) {
        canary_check_all();
        quarantine_check_all();
    }
    if (!lsan_prepare_check()) {
        say_unchecked("the program's __lsan_is_turned_off says so");
        return fault_count();
    }
    struct leak_check check = {.vantage = vantage, .at_exit = true, .only_if_leaks = !wanted};
    if (wanted || check_settings.leaks || check_settings.guard)
        leaks_check(&check);
    return check.leaks > 0 || fault_count();
}

struct exit_path {
    bool from_signal_handler;
    bool main_returned; /* nothing on the stack is the program's any more */
};

static NOINLINE struct exit_path examine_exit(struct caller caller)
{
    DECLARE_WALK(walk, DEPTH_MAX);
    struct exit_path path = {0};
    walk_stack(&walk, caller);
    path.main_returned = !walk.cut && (uintptr_t)caller.slot > cpu_thread_pointer();
    for (size_t i = 0; i < walk.depth; i++) {
        const struct frame *frame = frame_at(walk.frames[i]);
        path.from_signal_handler |= frame_step(frame->address).rule.kind == RULE_SIGNAL;
        path.main_returned &= i + 1 == walk.depth || (frame->module && frame->module->role == MODULE_LIBC);
    }
    return path;
}

static void at_exit(int status, void *unused)
{
    struct vantage vantage;
    vantage_take(&vantage);
    (void)unused;
    /* The frames of exit have gaps, where pointers that main's callees left behind would hide leaks. */
    if (check_settings.leaks && examine_exit(CALLER()).main_returned)
        vantage = (struct vantage){.sp = (uintptr_t)__libc_stack_end};
    /* glibc lets a handler call exit again: the rest of the handlers run, and the streams are flushed. */
    if (process_check(&vantage) && options.exitcode && (status & 0xff) == 0)
        exit((int)options.exitcode);
}

DECLARE_NEXT(_exit)

static _Noreturn void leave(int status)
{
    NEXT(_exit)(status);
    for (;;)
        SYSCALL(exit_group, status);
}

/* Programs use these when they must do nothing more, so they are checked only for a report that someone awaits. */
static NOINLINE bool check_abrupt_exit(struct caller caller)
{
    struct vantage vantage;
    vantage_take(&vantage);
    if (!check_settings.report_path || !is_known_process() || thread_mode.own || lock_any_is_mine())
        return false;
    if (!examine_exit(caller).from_signal_handler)
        return process_check(&vantage);
    const char *reason = "_exit was called from a signal handler";
    if (check_settings.under_command && live_request_last_report(reason, 0))
        live_await_last_report();
    else
        say_unchecked(reason);
    return false;
}

EXPORT void _exit(int status)
{
    bool failed = check_abrupt_exit(CALLER());
    leave(failed && options.exitcode && (status & 0xff) == 0 ? (int)options.exitcode : status);
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

static void at_quick(void)
{
    check_abrupt_exit(CALLER());
}

void process_start(void)
{
    /* Registered before anyone else's, so the last to run at exit and before a fork, and the first after one. */
    on_exit(at_exit, NULL);
    if (check_settings.report_path)
        at_quick_exit(at_quick);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    announce();
}
