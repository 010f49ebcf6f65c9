#include "shim/start.h"

#include "check/guard.h"
#include "check/inject.h"
#include "check/own.h"
#include "check/settings.h"
#include "check/sink.h"
#include "os/descriptor.h"
#include "os/loader.h"
#include "os/report_file.h"
#include "os/sys.h"
#include "phase/meter.h"
#include "phase/placement.h"
#include "phase/thread.h"
#include "report/report.h"
#include "shim/libc_heap.h"
#include "shim/live.h"
#include "shim/process.h"
#include "shim/signals.h"
#include "stack/rule.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DEFAULT_DEPTH = 16, FREE_DEPTH = READ_GROUP, BAD_OPTION_STATUS = 2 };

extern void *__libc_stack_end;

struct options options;
bool heap_started, malloc_is_ours;

static void warn(const char *line)
{
    struct iovec parts[] = {{"libphase: ", 10}, {(void *)line, strlen(line)}, {"\n", 1}};
    SYSCALL(writev, STDERR_FILENO, parts, COUNT_OF(parts));
}

static _Noreturn void refuse(const char *line)
{
    warn(line);
    for (;;)
        SYSCALL(exit_group, BAD_OPTION_STATUS);
}

/* As the kernel laid them out: the count, the arguments, NULL, the environment. */
static char **first_arguments(void)
{
    return (char **)__libc_stack_end + 1;
}

static char **environment(void)
{
    if (getauxval(AT_SECURE))
        return NULL; /* a setuid program takes no orders from its caller */
    return environ ? environ : first_arguments() + *(long *)__libc_stack_end + 1;
}

/* Far from where the kernel and other runtimes map. Its high bytes are not text, so that strings do not look like
 * pointers to the leak scan. */
static uintptr_t choose_heap_base(void)
{
    uint64_t random[2];
    memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof random);
    uint64_t bits = scramble(scramble(random[0]) ^ random[1]); /* libc's stack guard is made of the same bytes */
    return ((uintptr_t)0x1180 << 32) + (bits % 8 << 40) + align_down(bits >> 26, HUGE_PAGE);
}

static void configure(void)
{
    bool debug = options.strategy == STRATEGY_DEBUG || options.strategy == STRATEGY_GUARD;
    check_settings = (struct check_settings){
        .stacks = options.stacks,
        .leaks = options.leaks != LEAKS_OFF,
        .all_unfreed = options.leaks == LEAKS_ALL,
        .debug = debug,
        .guard = options.strategy == STRATEGY_GUARD,
        .usage = options.stats,
        .json = options.format == FORMAT_JSON,
        .go_on = options.bad_free == BAD_FREE_REPORT,
        .live_reports = options.signal || options.interval_ms,
        .under_command = strstr(options.report, REPORT_FILE_OF_COMMAND) != NULL,
        .report_path = *options.report ? options.report : NULL,
        .arguments = first_arguments(),
        .pid = (int)SYSCALL(getpid),
    };
    const char *name = *first_arguments() ? basename(*first_arguments()) : "";
    memcpy(check_settings.program, name, min_size(strlen(name), sizeof check_settings.program - 1));
    heap_policy = (struct heap_policy){.bump = options.strategy == STRATEGY_ARENA, .spacer = debug};
    meter_heap_limit = options.strategy == STRATEGY_FIXED ? 0 : options.limit;
    bool counted = meter_heap_limit || options.stats || options.fail.kind != FAIL_NEVER;
    thread_policy.watch_all = debug || counted;
    thread_policy.only_canaries = options.strategy == STRATEGY_DEBUG && !counted;
    /* Failures are told apart by their callers, and so are forms of new. */
    thread_policy.stacks_off = !options.stacks && !thread_policy.watch_all;
    thread_policy.sort_by_caller = check_settings.all_unfreed;
    /* With stacks off, the caller still says whose block it is. A free's stack is shorter unless more was asked for. */
    size_t depth = max_size(options.stacks, 1);
    capture_start(depth, debug || depth > DEFAULT_DEPTH ? depth : min_size(depth, FREE_DEPTH));
}

COLD void start_heap(void)
{
    static char error[512];
    int saved_errno = errno;
    heap_started = true;
    if (!options_parse(&options, environment(), error, sizeof error))
        refuse(error);
    configure();
    pages_start(choose_heap_base());
    if (options.strategy == STRATEGY_FIXED && !pages_fix(options.limit))
        refuse("PHASE_LIMIT: the kernel refused that much memory");
    if (check_settings.guard)
        guard_start();
    threads_start();
    errno = saved_errno;
}

static void start_injection(struct fail_option fail)
{
    if (fail.kind == FAIL_NEVER)
        return;
    bool share = fail.kind == FAIL_SHARE;
    injection = (struct injection){.first = share ? 1 : fail.number,
                                   .last = share || fail.kind == FAIL_FROM_NTH ? UINT64_MAX : fail.number,
                                   .per_million = share ? fail.number : 1000000,
                                   .seed = fail.seed,
                                   .by_stack = fail.kind == FAIL_NTH_STACK};
}

static void load_filter(void)
{
    char error[OPTION_TEXT_MAX + 256] = "out of memory";
    if (!*options.suppress && !*options.only)
        return;
    struct report_filter *filter = check_settings.filter = report_filter_new();
    if (!filter || (*options.suppress && !report_filter_suppress_file(filter, options.suppress, error, sizeof error)) ||
        (*options.only && !report_filter_only(filter, options.only)))
        refuse(error);
}

static void print_help(void)
{
    char *help = options_help();
    if (help)
        sys_write_all(STDERR_FILENO, help, strlen(help));
    free(help);
}

static void load_unwinder(void)
{
    static char explanation[512];
    const char *failure = rules_start();
    if (failure) {
        snprintf(explanation, sizeof explanation, "stacks have one frame, since libunwind is missing: %s", failure);
        check_settings.unwinder_failure = explanation;
    }
}

static bool libc_calls_us(void)
{
    const char *text = "";
    KEEP_VISIBLE(text);
    char *probe = strdup(text);
    bool ours = pages_find(probe);
    free(probe);
    return ours;
}

static __attribute__((constructor)) void start_library(void)
{
    static bool started;
    if (started || !environ)
        return;
    started = true;
    int saved_errno = errno;
    if (!heap_started)
        start_heap();
    struct thread_mode before = own_begin();
    if (options.help)
        print_help();
    options_find_near_misses(environment(), warn);
    options_anchor_paths(&options);
    load_filter();
    sink_start();
    loader_start();
    descriptors_start();
    malloc_is_ours = libc_calls_us();
    if (malloc_is_ours)
        libc_heap_redirect();
    if (options.stacks)
        load_unwinder();
    if (check_settings.all_unfreed)
        placement_prepare();
    signals_start();
    process_start();
    live_start();
    own_end(before);
    start_injection(options.fail);
    errno = saved_errno;
}

/* Each library calls this profiling hook, if anything defines it, just before its constructors. A preloaded library's
 * own constructor runs after all of theirs: too late to record their stacks, or to outlast their exit handlers. */
EXPORT void __gmon_start__(void)
{
    start_library();
}
