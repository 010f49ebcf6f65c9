#include "check/scan/world.h"

#include "check/scan/resume.h"
#include "os/lock.h"
#include "os/proc.h"
#include "os/sys.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

/* A thread that is starting or ending blocks every signal, and may be waiting for one that we have stopped. So the
 * first tries are short, and everyone runs in between. */
enum { FIRST_PATIENCE_MS = 8, TRIES = 16, LAST_PATIENCE_MS = 512, POLL_MS = 2 };

static uint32_t round_number; /* odd while threads must stay stopped */
static uint32_t arrivals, handlers_inside;
static struct stopped_thread *stopped;
static struct signal_action glibc_action;
static bool unanswered; /* a signal may still be on its way, so our handler must stay */

struct task {
    int id;
    bool settled; /* stopped, gone, or never to run the program's code */
};

static void on_stop_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE) {
        if ((uintptr_t)glibc_action.handler > (uintptr_t)SIG_IGN)
            glibc_action.handler(number, info, context);
        return;
    }
    FETCH_ADD(handlers_inside, 1);
    uint32_t round = LOAD_ACQUIRE(round_number);
    if (round % 2) {
        struct stopped_thread self = {LOAD(stopped), context, cpu_thread_pointer(), (int)SYSCALL(gettid)};
        while (!COMPARE_EXCHANGE(stopped, &self.next, &self))
            continue;
        FETCH_ADD(arrivals, 1);
        sys_wake(&arrivals, 1);
        while (LOAD_ACQUIRE(round_number) == round)
            sys_wait(&round_number, round, -1);
    }
    FETCH_ADD(handlers_inside, -1);
    resume_interrupted_call(context, (uintptr_t)info->si_ptr);
}

static int by_id(const void *a, const void *b)
{
    return ((const struct task *)a)->id - ((const struct task *)b)->id;
}

static struct task *find_task(const struct vector *tasks, int id)
{
    return tasks->count ? bsearch(&(struct task){.id = id}, tasks->items, tasks->count, sizeof(struct task), by_id)
                        : NULL;
}

static bool signal_task(int id)
{
    struct signal_action current = sys_signal_action(SIGNAL_SETXID);
    if (current.handler != on_stop_signal) {
        glibc_action = current;
        sys_catch_signal(SIGNAL_SETXID, on_stop_signal);
    }
    return sys_signal_thread(id, SIGNAL_SETXID, resume_hint(id)) != -ESRCH;
}

static bool signal_if_new(int id, void *tasks)
{
    return id == SYSCALL(gettid) || find_task(tasks, id) ||
           vector_insert(tasks, &(struct task){id, !signal_task(id)}, sizeof(struct task), by_id);
}

/* Signals the threads that are not yet in `tasks`. Returns how many there were, or -1. */
static long signal_new_tasks(struct vector *tasks)
{
    size_t before = tasks->count;
    return proc_each_number("/proc/self/task", signal_if_new, tasks) ? (long)(tasks->count - before) : -1;
}

/* Gone, a zombie, or one of io_uring's kernel workers. */
static bool cannot_run(int id)
{
    enum { IO_WORKER = 0x10, FIELDS_TO_FLAGS = 6 };
    char path[64], text[512];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    sys_read_file(path, text, sizeof text);
    const char *field = strrchr(text, ')');
    if (!field)
        return sys_signal_thread(id, 0, 0) == -ESRCH;
    field += 2;
    if (*field == 'Z' || *field == 'X')
        return true;
    for (int skipped = 0; skipped < FIELDS_TO_FLAGS; skipped++)
        field += strcspn(field, " ") + 1;
    return strtoul(field, NULL, 10) & IO_WORKER;
}

static bool await_tasks(struct vector *tasks, uint64_t patience)
{
    const struct stopped_thread *counted = NULL;
    for (uint64_t last_news = sys_milliseconds();;) {
        uint32_t arrived = LOAD_ACQUIRE(arrivals);
        const struct stopped_thread *newest = LOAD_ACQUIRE(stopped);
        bool quiet = newest == counted && sys_milliseconds() - last_news >= POLL_MS, all = true;
        if (newest != counted)
            last_news = sys_milliseconds();
        for (const struct stopped_thread *thread = newest; thread != counted; thread = thread->next) {
            struct task *task = find_task(tasks, thread->id);
            if (task)
                task->settled = true;
        }
        counted = newest;
        for (struct task *task = tasks->items, *end = task + tasks->count; task < end && (all || quiet); task++) {
            task->settled = task->settled || (quiet && cannot_run(task->id));
            all &= task->settled;
        }
        if (all || sys_milliseconds() - last_news > patience)
            return all;
        sys_wait(&arrivals, arrived, POLL_MS);
    }
}

static void release_threads(void)
{
    FETCH_ADD(round_number, 1);
    sys_wake(&round_number, INT_MAX);
}

/* 1 when all have stopped, 0 when some did not, -1 when they cannot be listed. */
static int try_to_stop(uint64_t patience)
{
    struct vector tasks = {0};
    long found;
    while (LOAD_ACQUIRE(handlers_inside)) /* one from the last round could still join that round's list */
        SYSCALL(sched_yield);
    STORE(stopped, NULL);
    FETCH_ADD(round_number, 1);
    /* Until a listing shows no thread that a running one has just made. */
    while ((found = __libc_single_threaded ? 0 : signal_new_tasks(&tasks)) > 0 && await_tasks(&tasks, patience))
        continue;
    vector_free(&tasks);
    return found == 0 ? 1 : found > 0 ? 0 : -1;
}

const char *world_stop(const struct stopped_thread **threads)
{
    for (int tries = 0; tries < TRIES; tries++) {
        lock_take_all();
        int outcome = try_to_stop(min_size((size_t)FIRST_PATIENCE_MS << tries / 2, LAST_PATIENCE_MS));
        *threads = LOAD_ACQUIRE(stopped);
        if (outcome > 0)
            return NULL;
        unanswered = true;
        world_resume();
        if (outcome < 0)
            return "the threads cannot be listed, since /proc/self/task cannot be read";
        sys_wait(&arrivals, LOAD(arrivals), POLL_MS);
    }
    return "a thread did not stop: it blocks every signal by a raw system call, or is stuck in the kernel";
}

void world_resume(void)
{
    if (!unanswered && LOAD(stopped) && sys_signal_action(SIGNAL_SETXID).handler == on_stop_signal)
        SYSCALL(rt_sigaction, SIGNAL_SETXID, &glibc_action, NULL, sizeof(signal_set));
    lock_drop_all();
    release_threads();
}

void world_after_fork_in_child(void)
{
    handlers_inside = 0;
    round_number = 0;
}
