/* report.c - phase report FILE... */
#include "cli/cli.h"
#include "cli/commands/commands.h"
#include "cli/read/selection.h"
#include "cli/write/view.h"

enum { KEY_EXITCODE = 256 };

struct request {
    struct view view;
    struct selection selection;
    int exitcode;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->view;
        state->child_inputs[1] = &request->selection;
        return 0;
    case KEY_EXITCODE:
        request->exitcode = (int)cli_number("--exitcode", value, 1, UINT8_MAX);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = (const struct argp_option[]){{"exitcode", KEY_EXITCODE, "N", 0,
                                             "Exit with N if there is a leak or a fault, or nothing was checked", 0},
                                            {0}},
    .parser = parse,
    .args_doc = "FILE...",
    .doc = "Merge, filter and convert the reports that PHASE_FORMAT=json saved. A FILE of - is standard input.",
    .children = (const struct argp_child[]){{.argp = &view_argp}, {.argp = &selection_argp}, {0}},
};

int command_report(int argc, char **argv)
{
    struct request request = {0};
    int first_file;
    if (argp_parse(&argp, argc, argv, 0, &first_file, &request) != 0 || first_file == argc)
        cli_fail("report needs a file; see `phase report --help`");
    struct gathering gathering = selection_gathering(&request.selection);
    bool whole = true;
    for (int i = first_file; i < argc; i++)
        whole &= gather_file(&gathering, argv[i]);
    gather_finish(&gathering);
    /* With nothing to show, an earlier output is worth more than an empty one. */
    if (whole || gathering.merged || gather_event_count(&gathering))
        view_show(&request.view, &gathering);
    int status = gather_found_bugs(&gathering) || !gathering.checked ? request.exitcode : 0;
    gather_free(&gathering);
    selection_free(&request.selection);
    return whole ? status : STATUS_TROUBLE;
}
