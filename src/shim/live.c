/* The helper waits for signal 32, which glibc reserves and only ever sends to one thread. So requests reach it without
 * a descriptor that a daemon could close, and without a signal that the program could see. */
#include "shim/live.h"

#include "check/compose.h"
#include "check/leaks.h"
#include "check/settings.h"
#include "check/sink.h"
#include "os/region.h"
#include "os/sys.h"
#include "shim/lsan.h"
#include "shim/signals.h"
#include "shim/start.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { LOOK_AROUND_MS = 1000, SEND_PATIENCE_S = 10, LAST_REPORT_MS = 10000 };

/* Its stack is ours, and is used again. One from glibc's cache would bring stale pointers back into the scan. */
struct own_thread {
    pthread_t handle;
    struct range stack;
};

static struct own_thread helper, worker;
static uint32_t helper_id; /* 0 while there is none */
static bool report_requested, exiting, stopping, told_of_taken;

/* A `phase mark` command that is waiting for the report; token 0 for none. */
struct asker {
    int pid;
    unsigned token;
    const char *ending; /* what is about to end the process, or NULL */
};

static const char *ending;
static int ending_signal;
static uint32_t last_report_written;

static void poke(void)
{
    if (LOAD(helper_id) && !sys_sandboxed)
        sys_signal_thread((int)LOAD(helper_id), SIGNAL_CANCEL, 0);
}

void live_request_report(void)
{
    if (!EXCHANGE(report_requested, true))
        poke();
}

bool live_request_last_report(const char *reason, int number)
{
    if (sys_sandboxed || !LOAD(helper_id) || LOAD(exiting) || SYSCALL(getpid) != check_settings.pid)
        return false;
    STORE(ending_signal, number);
    STORE_RELEASE(ending, reason); /* pairs with the helper's load, and publishes the signal */
    poke();
    return true;
}

void live_await_last_report(void)
{
    uint64_t deadline = sys_milliseconds() + LAST_REPORT_MS;
    while (!LOAD(last_report_written) && LOAD(helper_id) && sys_milliseconds() < deadline)
        sys_wait(&last_report_written, 0, LOOK_AROUND_MS);
}

void live_note_signal_taken(void)
{
    poke();
}

static void tell_if_taken(void)
{
    char message[160];
    if (!signals_taken() || EXCHANGE(told_of_taken, true))
        return;
    snprintf(message, sizeof message,
             "the program handles signal %u itself, so that signal starts no report; choose another PHASE_SIGNAL, "
             "or use `phase mark`",
             options.signal);
    compose_message(REPORT_NOTICE, message);
}

static void send_to_asker(const char *text, size_t length, void *argument)
{
    const struct asker *asker = argument;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int name =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "libphase-mark-%d-%u", asker->pid, asker->token);
    int channel = (int)SYSCALL(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct ucred peer = {0};
    socklen_t peer_size = sizeof peer;
    SYSCALL(setsockopt, channel, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_PATIENCE_S},
            sizeof(struct timeval));
    /* Anyone can listen on such a name; only someone who may signal us gets the report. */
    if (SYSCALL(connect, channel, &address, offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)name) == 0 &&
        SYSCALL(getsockopt, channel, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 && peer.pid == asker->pid)
        sink_write(channel, text, length);
    sys_close(channel);
}

static void become_libphase_thread(const char *name)
{
    own_begin();
    sys_block_signals();
    SYSCALL(prctl, PR_SET_NAME, name);
}

static void *write_report(void *argument)
{
    struct asker *asker = argument;
    struct vantage vantage;
    become_libphase_thread("libphase-report");
    /* The program goes on, and may close any descriptor, or count on which one it gets next. */
    sink_isolate_thread();
    vantage_take(&vantage);
    lsan_prepare_check();
    leaks_check(&(struct leak_check){.vantage = &vantage,
                                     .message = asker->ending,
                                     .copy_to = asker->token ? send_to_asker : NULL,
                                     .argument = asker});
    return NULL;
}

static bool give_stack(struct own_thread *thread, pthread_attr_t *attributes)
{
    /* An exit handler that runs on the helper may fork. */
    if (!thread->stack.start || range_holds(thread->stack, cpu_thread_pointer())) {
        size_t size = 0;
        pthread_attr_getstacksize(attributes, &size); /* the default, which has room for the program's TLS */
        size = align_up(size, PAGE);
        uintptr_t start = (uintptr_t)region_map(size, PAGE);
        if (!start)
            return false;
        SYSCALL(madvise, start, size, MADV_NOHUGEPAGE);
        thread->stack = (struct range){start, start + size};
    }
    return pthread_attr_setstack(attributes, (void *)thread->stack.start, thread->stack.end - thread->stack.start) == 0;
}

static bool start_thread(struct own_thread *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    struct thread_mode before = own_begin();
    signal_set mask = sys_block_signals(); /* none of the program's handlers may run on it */
    pthread_attr_init(&attributes);
    bool started = give_stack(thread, &attributes) && pthread_create(&thread->handle, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    sys_set_signal_mask(mask);
    own_end(before);
    return started;
}

static void report(struct asker asker)
{
    if (LOAD(exiting))
        return;
    if (start_thread(&worker, write_report, &asker))
        pthread_join(worker.handle, NULL);
    else
        compose_message(REPORT_UNCHECKED, "a thread for the live report cannot be started");
}

static void report_last(void)
{
    report((struct asker){.ending = LOAD(ending)});
    STORE(exiting, true); /* a later report could be cut off half way */
    STORE(last_report_written, 1);
    sys_wake(&last_report_written, INT_MAX);
    if (LOAD(ending_signal))
        SYSCALL(kill, check_settings.pid, LOAD(ending_signal));
}

/* A process lasts until its last thread ends, and that must not be ours. An ended main thread stays listed, but has no
 * executable. */
static bool is_last_thread(void)
{
    enum { LINKS_FOR_TWO_THREADS = 4 };
    struct stat tasks = {0};
    char letter;
    return SYSCALL(stat, "/proc/self/task", &tasks) == 0 && tasks.st_nlink == LINKS_FOR_TWO_THREADS &&
           SYSCALL(readlink, "/proc/self/exe", &letter, 1) == -ENOENT;
}

static long await_signal(siginfo_t *info, uint64_t milliseconds)
{
    /* PHASE_SIGNAL too, for a program whose threads all block it. */
    signal_set awaited =
        signal_bit(SIGNAL_CANCEL) | (options.signal && !signals_taken() ? signal_bit((int)options.signal) : 0);
    struct timespec timeout = {(time_t)(milliseconds / 1000), (long)(milliseconds % 1000 * 1000000)};
    return SYSCALL(rt_sigtimedwait, &awaited, info, &timeout, sizeof awaited);
}

static uint64_t next_tick(void)
{
    bool timed = options.interval_ms && options.interval_ms != OPTION_INTERVAL_REQUEST;
    return timed ? sys_milliseconds() + options.interval_ms : UINT64_MAX;
}

static void *listen_for_requests(void *unused)
{
    become_libphase_thread("libphase");
    STORE_RELEASE(helper_id, (uint32_t)SYSCALL(gettid));
    sys_wake(&helper_id, 1);
    for (uint64_t tick = next_tick(); !LOAD(stopping);) {
        siginfo_t info = {0};
        uint64_t now = sys_milliseconds();
        long number =
            await_signal(&info, LOAD(report_requested) ? 0 : min_size(tick - min_size(tick, now), LOOK_AROUND_MS));
        bool asked = number == SIGNAL_CANCEL && info.si_pid != check_settings.pid;
        bool marked = number > 0 && number != SIGNAL_CANCEL;
        if (marked && signals_taken()) { /* it was taken while we waited */
            SYSCALL(kill, check_settings.pid, number);
            marked = false;
        }
        tell_if_taken();
        if (LOAD_ACQUIRE(ending) && !LOAD(last_report_written))
            report_last();
        if (EXCHANGE(report_requested, false) || asked || marked || sys_milliseconds() >= tick) {
            report((struct asker){.pid = info.si_pid, .token = asked ? (unsigned)info.si_int : 0});
            tick = sys_milliseconds() >= tick ? next_tick() : tick;
        }
        if (number < 0 && is_last_thread())
            break;
    }
    STORE(helper_id, 0);
    thread_mode.own = false; /* if this is the last thread, the program's exit handlers run on it */
    return unused;
}

void live_start(void)
{
    if (!check_settings.live_reports)
        return;
    helper_id = 0;
    stopping = report_requested = false;
    ending = NULL;
    last_report_written = 0;
    if (sys_sandboxed)
        return;
    if (!start_thread(&helper, listen_for_requests, NULL)) {
        compose_message(REPORT_NOTICE, "the thread for live reports cannot be started");
        return;
    }
    while (!LOAD_ACQUIRE(helper_id))
        sys_wait(&helper_id, 0, -1);
}

void live_stop_reporting(void)
{
    STORE(exiting, true);
    tell_if_taken();
}

bool live_stop_listening(void)
{
    int thread = (int)LOAD(helper_id);
    if (!thread || SYSCALL(getpid) != check_settings.pid || EXCHANGE(stopping, true))
        return false;
    poke();
    pthread_join(helper.handle, NULL);
    /* The kernel wakes a joiner a moment before it forgets the thread; under a tracer, longer. */
    uint64_t deadline = sys_milliseconds() + LOOK_AROUND_MS;
    while (SYSCALL(tgkill, check_settings.pid, thread, 0) == 0 && sys_milliseconds() < deadline)
        SYSCALL(sched_yield);
    return true;
}
