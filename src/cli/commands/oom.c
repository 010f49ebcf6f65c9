/* oom.c - phase oom -- PROGRAM...
 *
 * One run with no failure gives the baseline. Run N then fails the first allocation from the Nth distinct stack, until
 * a run reports no injected failure. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands/commands.h"
#include "cli/process/inbox.h"
#include "cli/process/launch.h"
#include "cli/process/obstacle.h"
#include "cli/process/proc.h"
#include "cli/process/stragglers.h"
#include "cli/read/baseline.h"
#include "cli/read/copy.h"
#include "cli/write/output.h"
#include "cli/write/view.h"

enum { KEY_TIMEOUT = 256, KEY_FIRST, KEY_LAST, KEY_ALLOW_ABORT };
enum { DEFAULT_TIMEOUT_MS = 10000, LEAKS_SHOWN = 3, PROGRESS_LINE_MS = 5000 };
enum verdict { HANDLED, LEAKED, CRASHED, ABORTED, HUNG, VERDICTS };

struct campaign {
    struct launch launch;
    int timeout_ms;
    uint64_t first, last;
    bool allow_abort;
    sigset_t signals;
    int interruption;
    int64_t progress_shown_ms;
    size_t counts[VERDICTS];
};

struct trial {
    struct gathering gathering;
    int status;
    bool hung;
    bool lost_process; /* one that had a failure injected ended with no check */
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct campaign *campaign = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &campaign->launch;
    else if (key == KEY_TIMEOUT)
        campaign->timeout_ms = cli_milliseconds("--timeout", value);
    else if (key == KEY_FIRST)
        campaign->first = cli_number("--first", value, 1, UINT32_MAX);
    else if (key == KEY_LAST)
        campaign->last = cli_number("--last", value, 1, UINT32_MAX);
    else if (key == KEY_ALLOW_ABORT)
        campaign->allow_abort = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void parse_arguments(struct campaign *campaign, int argc, char **argv)
{
    const struct argp argp = {
        .options =
            (const struct argp_option[]){
                {"timeout", KEY_TIMEOUT, "TIME", 0, "A longer run is a hang (default: 10s)", 0},
                {"first", KEY_FIRST, "N", 0, "Start at the Nth stack", 0},
                {"last", KEY_LAST, "N", 0, "Stop after the Nth stack", 0},
                {"allow-abort", KEY_ALLOW_ABORT, NULL, 0, "Count abort() as handling the failure", 0},
                {0}},
        .parser = parse,
        .args_doc = "[--] PROGRAM [ARGUMENT...]",
        .doc = "Run a program once for each stack that allocates, failing that allocation, and list the crashes, "
               "hangs and leaks that follow. Exits with 1 if there are any.",
        .children =
            (const struct argp_child[]){{.argp = launch_argp(), .header = "The library's options:", .group = 1}, {0}},
    };
    if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, campaign) != 0)
        cli_fail("cannot read the arguments");
    const struct options *options = &campaign->launch.options;
    if (options->fail.kind != FAIL_NEVER || options->stacks == 0 || options->report[0])
        cli_fail("oom needs stacks, and sets PHASE_FAIL and PHASE_REPORT itself");
    if (campaign->first > campaign->last)
        cli_fail("--first is after --last");
    const char *obstacle = obstacle_to_preloading(campaign->launch.command[0]);
    if (obstacle)
        cli_fail("%s cannot be checked: %s", campaign->launch.command[0], obstacle);
}

/* Leaves the process to be reaped, so that its group's number cannot be reused before the group is killed. */
static bool ends_in_time(struct campaign *campaign, pid_t pid)
{
    int64_t deadline = cli_now_ms() + campaign->timeout_ms;
    for (int64_t left; !campaign->interruption && (left = deadline - cli_now_ms()) > 0;) {
        int number = sigtimedwait(&campaign->signals, NULL, &(struct timespec){left / 1000, left % 1000 * 1000000});
        if (number > 0 && number != SIGCHLD)
            campaign->interruption = number;
        siginfo_t child = {0};
        if (waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid == pid)
            return true;
    }
    return false;
}

static const struct report *find_injection(const struct trial *trial, size_t *next)
{
    while (*next < gather_event_count(&trial->gathering)) {
        const struct report *event = gather_event(&trial->gathering, (*next)++);
        if (event->event == REPORT_INJECTED_FAILURE)
            return event;
    }
    return NULL;
}

static bool has_lost_process(const struct trial *trial)
{
    const struct report *injection;
    for (size_t next = 0; (injection = find_injection(trial, &next));)
        if (gather_is_running(&trial->gathering, injection->process.pid) &&
            !proc_is_younger(injection->process.pid, &(struct proc_status){0}))
            return true;
    return false;
}

static struct trial run_trial(struct campaign *campaign)
{
    struct trial trial = {0};
    pid_t pid = launch_start(&campaign->launch);
    trial.hung = !ends_in_time(campaign, pid);
    struct loader loader = {.name = "the program's reports", .take = gather_report, .context = &trial.gathering};
    if (!trial.hung)
        stragglers_await(&trial.gathering, &loader);
    trial.lost_process = has_lost_process(&trial); /* first: those that we kill have not crashed */
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL); /* it may have left its group */
    waitpid(pid, &trial.status, 0);
    inbox_drain(&loader);
    gather_finish(&trial.gathering);
    return trial;
}

/* Describes what went wrong, or returns HANDLED. */
static enum verdict judge(const struct campaign *campaign, const struct trial *trial, const struct report *leaks,
                          struct text *text)
{
    int signal = WIFSIGNALED(trial->status) ? WTERMSIG(trial->status) : 0;
    if (trial->hung) {
        buffer_format(&text->out, "hang: still running after %d ms", campaign->timeout_ms);
        return HUNG;
    }
    if (trial->gathering.faults) {
        buffer_put(&text->out, "crash: libphase caught a fault");
        return CRASHED;
    }
    if (signal == SIGABRT && campaign->allow_abort)
        return HANDLED;
    if (signal) {
        buffer_format(&text->out, "%s: signal %d (%s)", signal == SIGABRT ? "abort" : "crash", signal,
                      strsignal(signal));
        return signal == SIGABRT ? ABORTED : CRASHED;
    }
    if (trial->lost_process) {
        buffer_put(&text->out, "crash: a process ended with no exit check");
        return CRASHED;
    }
    if (report_count(leaks, REPORT_LEAKS) == 0)
        return HANDLED;
    struct report_record total = report_total(leaks, REPORT_LEAKS);
    buffer_put(&text->out, "leak: ");
    text_amount(text, (uint64_t)total.grown_bytes, (uint64_t)total.grown_blocks);
    return LEAKED;
}

static void put_evidence(struct text *text, const struct trial *trial, const struct report *leaks)
{
    const struct report *injection;
    for (size_t next = 0; (injection = find_injection(trial, &next));) {
        buffer_put(&text->out, "after this request for ");
        text_count(text, injection->fault.size, "byte");
        buffer_put(&text->out, " failed:\n");
        text_stack(text, injection->fault.stack);
    }
    for (size_t i = 0; i < gather_event_count(&trial->gathering); i++) {
        const struct report *event = gather_event(&trial->gathering, i);
        if (report_is_fault(event->event) && event->event != REPORT_INJECTED_FAILURE)
            text_report(text, event);
    }
    text_list(text, leaks, REPORT_LEAKS);
}

static void put_repeat(struct text *text, const struct launch *launch, const char *failure)
{
    buffer_format(&text->out, "\nrepeat: phase run --no-listen --fail=%s%s --", failure, buffer_text(&launch->flags));
    for (char **word = launch->command; *word; word++)
        launch_quote(&text->out, *word);
    buffer_put(&text->out, " </dev/null\n\n");
}

static void clear_progress(void)
{
    if (isatty(STDERR_FILENO))
        (void)fputs("\r\033[K", stderr);
}

static void show_progress(struct campaign *campaign, uint64_t number)
{
    bool is_terminal = isatty(STDERR_FILENO);
    if (!is_terminal && cli_now_ms() < campaign->progress_shown_ms + PROGRESS_LINE_MS)
        return;
    campaign->progress_shown_ms = cli_now_ms();
    clear_progress();
    (void)fprintf(stderr, "phase: failing stack %" PRIu64 "; %" PRIu64 " findings so far%s", number,
                  number - campaign->first - campaign->counts[HANDLED], is_terminal ? "" : "\n");
}

/* What the baseline does not explain: its own leaks count only where they grew in number. */
static struct comparison compare_leaks(const struct trial *baseline, const struct trial *trial)
{
    struct comparison comparison = baseline_compare(baseline->gathering.merged, trial->gathering.merged);
    struct copier copier = {.to = comparison.fresh};
    for (size_t i = 0; i < report_count(comparison.grown, REPORT_LEAKS); i++) {
        const struct report_record *record = &report_records(comparison.grown, REPORT_LEAKS)[i];
        if (record->grown_blocks > 0 && record->grown_bytes >= 0)
            copy_record(&copier, REPORT_LEAKS, record);
    }
    table_clear(&copier.frames);
    return comparison;
}

static void report_trial(struct campaign *campaign, const struct trial *baseline, const struct trial *trial,
                         const char *failure)
{
    struct comparison comparison = compare_leaks(baseline, trial);
    struct text text = view_new_text(LEAKS_SHOWN, STDOUT_FILENO);
    text.see_rest = "repeat the run";
    text_style(&text, TEXT_ALARM);
    buffer_format(&text.out, "== %s: ", failure);
    enum verdict verdict = judge(campaign, trial, comparison.fresh, &text);
    campaign->counts[verdict]++;
    if (verdict != HANDLED) {
        text_style(&text, TEXT_PLAIN);
        buffer_put(&text.out, "\n");
        put_evidence(&text, trial, comparison.fresh);
        put_repeat(&text, &campaign->launch, failure);
        clear_progress();
        output_save(NULL, &text.out);
    }
    buffer_free(&text.out);
    baseline_free(&comparison);
}

/* Returns false when there is no such stack. */
static bool try_stack(struct campaign *campaign, const struct trial *baseline, uint64_t number)
{
    char failure[sizeof "stack:4294967295"];
    (void)snprintf(failure, sizeof failure, "stack:%" PRIu32, (uint32_t)number);
    launch_set_variable("PHASE_FAIL", failure);
    show_progress(campaign, number);
    struct trial trial = run_trial(campaign);
    bool injected = !campaign->interruption && find_injection(&trial, &(size_t){0});
    if (injected)
        report_trial(campaign, baseline, &trial, failure);
    else if (!campaign->interruption && WIFSIGNALED(trial.status))
        cli_fail("the run for %s hung or crashed before any allocation was failed", failure);
    gather_free(&trial.gathering);
    return injected;
}

static void check_baseline(const struct campaign *campaign, const struct trial *baseline)
{
    const char *program = campaign->launch.command[0];
    if (campaign->interruption)
        return;
    if (baseline->hung)
        cli_fail("%s does not end within %d ms even when nothing fails; raise --timeout", program,
                 campaign->timeout_ms);
    if (WIFSIGNALED(baseline->status) || baseline->gathering.faults || !baseline->gathering.checked)
        cli_fail("%s crashes or goes unchecked even when nothing fails; see `phase run`", program);
    if (WEXITSTATUS(baseline->status))
        cli_say("%s exits with %d even when nothing fails", program, WEXITSTATUS(baseline->status));
}

int command_oom(int argc, char **argv)
{
    struct campaign campaign = {.launch = {.own_group = true, .silent = true},
                                .timeout_ms = DEFAULT_TIMEOUT_MS,
                                .first = 1,
                                .last = UINT32_MAX,
                                .progress_shown_ms = cli_now_ms()};
    parse_arguments(&campaign, argc, argv);
    launch_prepare(&campaign.launch, inbox_open());
    sigemptyset(&campaign.signals);
    launch_take_signals(&campaign.signals, (const int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, 0});
    struct trial baseline = run_trial(&campaign);
    check_baseline(&campaign, &baseline);
    uint64_t number = campaign.first;
    while (!campaign.interruption && number <= campaign.last && try_stack(&campaign, &baseline, number))
        number++;
    clear_progress();
    const size_t *counts = campaign.counts;
    printf("libphase: stacks failed in turn: %" PRIu64
           "; handled %zu, leaked %zu, crashed %zu, aborted %zu, hung %zu\n",
           number - campaign.first, counts[HANDLED], counts[LEAKED], counts[CRASHED], counts[ABORTED], counts[HUNG]);
    (void)fflush(stdout);
    gather_free(&baseline.gathering);
    buffer_free(&campaign.launch.flags);
    if (campaign.interruption) {
        cli_say("interrupted; go on with --first=%" PRIu64, number);
        inbox_remove();
        launch_die_by(campaign.interruption);
    }
    if (number - campaign.first == counts[HANDLED])
        return 0;
    return campaign.launch.options.exitcode ? (int)campaign.launch.options.exitcode : STATUS_FOUND;
}
