/* diff.c - phase diff OLD NEW */
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands/commands.h"
#include "cli/read/baseline.h"
#include "cli/read/selection.h"
#include "cli/write/output.h"
#include "cli/write/view.h"

enum { KEY_JSON = 256, KEY_STRICT };

struct request {
    size_t top;
    struct selection selection;
    bool json, strict;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
    (void)value;
    struct request *request = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &request->top;
        state->child_inputs[1] = &request->selection;
    }
    request->json |= key == KEY_JSON;
    request->strict |= key == KEY_STRICT;
    return key == KEY_JSON || key == KEY_STRICT ? 0 : ARGP_ERR_UNKNOWN;
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"strict", KEY_STRICT, NULL, 0, "Also fail when a known leak or a survivor grew", 0},
            {"json", KEY_JSON, NULL, 0,
             "Write JSON: NEW's faults, then reports whose messages are \"new\" and \"grown\"", 0},
            {0}},
    .parser = parse,
    .args_doc = "OLD NEW",
    .doc = "Show what grew between two saved JSON reports, by stack, across runs and rebuilds. "
           "Exits with 1 if NEW has a fault, or a leak that OLD does not.",
    .children = (const struct argp_child[]){{.argp = &view_top_argp}, {.argp = &selection_argp}, {0}},
};

static void put_section(struct text *text, const char *title, const struct report *report, enum report_list list)
{
    if (report_count(report, list) == 0)
        return;
    buffer_format(&text->out, "\n== %s\n", title);
    text_list(text, report, list);
}

static void put_text(struct text *text, const struct gathering *after, const struct comparison *comparison)
{
    view_put_events(text, after, 0);
    size_t fresh = report_count(comparison->fresh, REPORT_LEAKS);
    text_style(text, fresh ? TEXT_ALARM : TEXT_STRONG);
    buffer_put(&text->out, "libphase: ");
    text_count(text, fresh, "new leak");
    buffer_format(&text->out, ", %zu grown, %zu gone", report_count(comparison->grown, REPORT_LEAKS), comparison->gone);
    if (report_count(after->merged, REPORT_SURVIVORS)) {
        buffer_put(&text->out, "; ");
        text_count(text, report_count(comparison->grown, REPORT_SURVIVORS), "survivor");
        buffer_put(&text->out, " grew");
    }
    text_style(text, TEXT_PLAIN);
    buffer_put(&text->out, "\n");
    put_section(text, "New leaks", comparison->fresh, REPORT_LEAKS);
    put_section(text, "Known leaks that grew", comparison->grown, REPORT_LEAKS);
    put_section(text, "Survivors that grew", comparison->grown, REPORT_SURVIVORS);
}

static int compare(const struct request *request, const struct gathering *before, const struct gathering *after)
{
    struct comparison comparison = baseline_compare(before->merged, after->merged);
    struct text text = view_new_text(request->top, STDOUT_FILENO);
    if (request->json) {
        view_put_json_events(&text.out, after, 0);
        report_set_message(comparison.fresh, "new");
        report_set_message(comparison.grown, "grown");
        view_put_json(&text.out, comparison.fresh);
        view_put_json(&text.out, comparison.grown);
    } else {
        put_text(&text, after, &comparison);
    }
    output_save(NULL, &text.out);
    bool grew = report_count(comparison.grown, REPORT_LEAKS) || report_count(comparison.grown, REPORT_SURVIVORS);
    bool fails = after->faults || report_count(comparison.fresh, REPORT_LEAKS) || (request->strict && grew);
    baseline_free(&comparison);
    return fails ? STATUS_FOUND : 0;
}

int command_diff(int argc, char **argv)
{
    struct request request = {0};
    int first_file;
    if (argp_parse(&argp, argc, argv, 0, &first_file, &request) != 0 || argc - first_file != 2)
        cli_fail("diff needs two files; see `phase diff --help`");
    struct gathering sides[2];
    bool whole = true;
    bool comparable = true;
    for (int i = 0; i < 2; i++) {
        sides[i] = selection_gathering(&request.selection);
        whole &= gather_file(&sides[i], argv[first_file + i]);
        gather_finish(&sides[i]);
        if (!sides[i].checked && !sides[i].faults) {
            cli_say("%s: no process was checked, so there is nothing to compare", argv[first_file + i]);
            comparable = false;
        }
    }
    int status = comparable ? compare(&request, &sides[0], &sides[1]) : STATUS_TROUBLE;
    gather_free(&sides[0]);
    gather_free(&sides[1]);
    selection_free(&request.selection);
    return whole ? status : STATUS_TROUBLE;
}
