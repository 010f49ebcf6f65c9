/* mark.c - phase mark PID */
#include <limits.h>

#include "cli/cli.h"
#include "cli/commands/commands.h"
#include "cli/process/mark.h"
#include "cli/read/load.h"
#include "cli/read/selection.h"
#include "cli/write/view.h"

enum { KEY_TIMEOUT = 256, DEFAULT_TIMEOUT_MS = 60000 };

struct request {
    struct view view;
    struct selection selection;
    int timeout_ms;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == KEY_TIMEOUT) {
        request->timeout_ms = cli_milliseconds("--timeout", value);
        return 0;
    }
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &request->view;
        state->child_inputs[1] = &request->selection;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"timeout", KEY_TIMEOUT, "TIME", 0, "How long to wait for the answer (default: 60s)", 0}, {0}},
    .parser = parse,
    .args_doc = "PID",
    .doc = "Mark a phase in a running process, and print its live report. The process must have been started by "
           "`phase run`, or with PHASE_SIGNAL or PHASE_INTERVAL; any other is left alone.",
    .children = (const struct argp_child[]){{.argp = &view_argp}, {.argp = &selection_argp}, {0}},
};

int command_mark(int argc, char **argv)
{
    struct request request = {.timeout_ms = DEFAULT_TIMEOUT_MS};
    int first;
    if (argp_parse(&argp, argc, argv, 0, &first, &request) != 0 || argc - first != 1)
        cli_fail("mark needs one pid; see `phase mark --help`");
    pid_t pid = mark_target((pid_t)cli_number("the pid", argv[first], 1, INT_MAX));
    struct buffer answer = {0};
    const char *problem = mark_request(pid, request.timeout_ms, &answer);
    if (problem)
        cli_fail("no report from process %d: %s", pid, problem);
    struct gathering gathering = selection_gathering(&request.selection);
    struct loader loader = {.name = "the answer", .take = gather_report, .context = &gathering};
    load_text(&loader, answer.bytes, answer.length);
    gather_finish(&gathering);
    view_show(&request.view, &gathering);
    int status = loader.problems || !gathering.checked ? STATUS_TROUBLE : 0;
    gather_free(&gathering);
    selection_free(&request.selection);
    buffer_free(&answer);
    return status;
}
