/* run.c - phase run -- PROGRAM...
 *
 * Every process writes JSON to the inbox. Faults and live reports are shown as they arrive; exit reports are merged and
 * shown at the end. When the user asks for a file or for JSON, each report also goes there as the library wrote it. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands/commands.h"
#include "cli/process/inbox.h"
#include "cli/process/job.h"
#include "cli/process/obstacle.h"
#include "cli/process/stragglers.h"
#include "cli/write/output.h"
#include "cli/write/relay.h"
#include "cli/write/view.h"

enum { KEY_NO_LISTEN = 256, STATUS_OUR_FAILURE = 125, LAST_SURVIVORS_SHOWN = 3 };

struct run {
    struct launch launch;
    size_t top;
    struct view saved; /* --output */
    bool no_listen;
    struct job job;
    const char *obstacle;
    struct gathering gathering;
    struct loader loader;
    size_t events_shown;
    bool ended; /* the live reports from now on are shown at the end */
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct run *run = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &run->top;
        state->child_inputs[1] = &run->launch;
    } else if (key == KEY_NO_LISTEN) {
        run->no_listen = true;
    } else if (key == 'o') {
        run->saved = view_of_file(value);
        output_check(value); /* now, and not after an hour's run */
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static void parse_arguments(struct run *run, int argc, char **argv)
{
    const struct argp argp = {
        .options =
            (const struct argp_option[]){
                {"output", 'o', "FILE", 0,
                 "Also save the merged report, in the format that FILE's ending names: .json, .html, .pb.gz, .folded, "
                 ".supp or .txt",
                 0},
                {"no-listen", KEY_NO_LISTEN, NULL, 0,
                 "Add no thread and no signal handler to the program, and give up `phase mark` and the report on "
                 "interruption",
                 0},
                {0}},
        .parser = parse,
        .args_doc = "[--] PROGRAM [ARGUMENT...]",
        .doc = "Run a program and its children under libphase, and report on them all. With --exitcode, a leak or "
               "a fault in any of them fails the run.",
        .children = (const struct argp_child[]){{.argp = &view_top_argp},
                                                {.argp = launch_argp(), .header = "The library's options:", .group = 1},
                                                {0}},
    };
    argp_err_exit_status = STATUS_OUR_FAILURE;
    if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, run) != 0)
        cli_fail("cannot read the arguments");
    if (!getenv("PHASE_FORMAT") && fnmatch("*.json", run->launch.options.report, 0) == 0)
        run->launch.options.format = FORMAT_JSON;
}

static bool shows_text(const struct run *run)
{
    return run->launch.options.report[0] || run->launch.options.format == FORMAT_TEXT;
}

static void take_report(void *context, struct report *report)
{
    struct run *run = context;
    /* With a malloc of its own the library still loads, and finds a heap that nobody used. */
    if (report->process.pid == run->job.pid && run->obstacle && report->event == REPORT_EXIT &&
        !report_count(report, REPORT_LEAKS)) {
        report->event = REPORT_UNCHECKED;
        report_set_message(report, run->obstacle);
    }
    relay_report(&run->launch.options, run->top, report);
    struct text text = view_new_text(run->top, STDERR_FILENO);
    if (report->event == REPORT_LIVE && !report->message && !run->ended && !run->launch.options.report[0])
        text_report(&text, report);
    bool is_urgent = report_is_fault(report->event) || report->event == REPORT_NOTICE;
    gather_report(&run->gathering, report);
    if (is_urgent) {
        view_put_events(&text, &run->gathering, run->events_shown);
        run->events_shown = gather_event_count(&run->gathering);
    }
    if (shows_text(run))
        output_write(STDERR_FILENO, &text.out);
    buffer_free(&text.out);
}

static void follow(struct run *run)
{
    while (job_wait(&run->job))
        inbox_read(&run->loader);
    inbox_read(&run->loader);
    run->ended = true;
    stragglers_settle(&run->gathering, &run->loader);
    inbox_remove();
    inbox_drain(&run->loader);
}

/* The program's own process is the one whose fate we know. */
static void end_program(struct run *run)
{
    int status = run->job.status;
    char *reason = WIFSIGNALED(status)
                       ? cli_format("it was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)))
                       : cli_format("it left without calling exit, or " GATHER_RAN_UNCHECKED);
    gather_end_process(&run->gathering, run->job.pid, reason);
    free(reason);
}

static void show_result(const struct run *run)
{
    struct text text = view_new_text(run->top, STDERR_FILENO);
    const struct report *merged = run->gathering.merged;
    /* In a first live report every block is a survivor, and they would push the leaks off the screen. */
    if (merged && merged->event == REPORT_LIVE && run->top == TEXT_RECORDS_SHOWN)
        text.top_survivors = LAST_SURVIVORS_SHOWN;
    if (run->launch.options.report[0] && merged) {
        view_put_events(&text, &run->gathering, run->events_shown);
        text_heading(&text, merged);
    } else if (shows_text(run)) {
        view_put_text(&text, &run->gathering, run->events_shown);
    } else {
        view_put_json_events(&text.out, &run->gathering, run->events_shown);
    }
    output_write(STDERR_FILENO, &text.out);
}

int command_run(int argc, char **argv)
{
    struct run run = {.loader = {.name = "the program's reports", .take = take_report, .context = &run}};
    parse_arguments(&run, argc, argv);
    const struct options *options = &run.launch.options;
    launch_prepare(&run.launch, inbox_open());
    if (!run.no_listen && !options->signal && !options->interval_ms)
        launch_set_variable("PHASE_INTERVAL", "request");
    run.obstacle = obstacle_to_preloading(run.launch.command[0]);
    if (run.obstacle)
        cli_say("%s cannot be checked: %s", run.launch.command[0], run.obstacle);

    job_start(&run.job, &run.launch);
    follow(&run);
    if (!gather_knows(&run.gathering, run.job.pid))
        load_unchecked(&run.loader, run.job.pid, basename(run.launch.command[0]),
                       run.obstacle ? run.obstacle : "libphase did not start in it");
    if (!shows_text(&run))
        run.events_shown = gather_event_count(&run.gathering);
    end_program(&run);
    gather_finish(&run.gathering);
    show_result(&run);
    if (run.saved.output)
        view_show(&run.saved, &run.gathering);

    bool fails = gather_found_bugs(&run.gathering) || !run.gathering.checked || run.loader.problems;
    gather_free(&run.gathering);
    buffer_free(&run.launch.flags);
    if (WIFSIGNALED(run.job.status))
        launch_die_by(WTERMSIG(run.job.status));
    return WEXITSTATUS(run.job.status) || !fails ? WEXITSTATUS(run.job.status) : (int)options->exitcode;
}
