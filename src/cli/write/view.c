#include "cli/write/view.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/write/output.h"
#include "shim/options_values.h"

enum { KEY_LIST = 256, KEY_TOP };

static const char *const format_names[] = {"text", "json", "folded", "pprof", "html", "suppressions", NULL};
static const char *const list_names[] = {"leaks", "survivors", "usage", NULL};

/* A name that promises another format must not get text. */
static enum view_format format_of_file(const char *path)
{
    static const struct {
        const char *pattern;
        enum view_format format;
    } endings[] = {{"*.@(json|jsonl|ndjson)", VIEW_JSON},
                   {"*.@(folded|collapsed)", VIEW_FOLDED},
                   {"*.@(pb|pprof|prof)?(.gz)", VIEW_PPROF},
                   {"*.htm?(l)", VIEW_HTML},
                   {"*.supp", VIEW_SUPPRESSIONS},
                   {"!(*.@(gz|zst|svg|xml|csv|png|pdf))", VIEW_TEXT}};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (fnmatch(endings[i].pattern, path ? basename(path) : "", FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return endings[i].format;
    cli_fail("%s: no format has that ending; use .txt, .json, .html, .pb.gz, .folded or .supp", path);
}

struct view view_of_file(const char *path)
{
    return (struct view){.format = format_of_file(path), .list = REPORT_LISTS, .output = path, .top = SIZE_MAX};
}

static error_t parse_top(int key, char *value, struct argp_state *state)
{
    size_t *top = state->input;
    if (key == ARGP_KEY_INIT)
        *top = TEXT_RECORDS_SHOWN;
    else if (key == KEY_TOP)
        *top = value_is(value, "all") ? SIZE_MAX : cli_number("--top", value, 0, UINT32_MAX);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp view_top_argp = {
    .options =
        (const struct argp_option[]){{"top", KEY_TOP, "N", 0, "Records shown in text, or all (default: 20)", 0}, {0}},
    .parser = parse_top,
};

static error_t parse_view(int key, char *value, struct argp_state *state)
{
    struct view *view = state->input;
    unsigned position;
    switch (key) {
    case ARGP_KEY_INIT:
        *view = (struct view){.format = VIEW_FORMATS, .list = REPORT_LISTS};
        state->child_inputs[0] = &view->top;
        return 0;
    case 'f':
        if (!value_keyword(value, format_names, &position))
            cli_fail("--format \"%s\" is not valid: expected text, json, folded, pprof, html or suppressions", value);
        view->format = position;
        return 0;
    case KEY_LIST:
        if (!value_keyword(value, list_names, &position))
            cli_fail("--list \"%s\" is not valid: expected leaks, survivors or usage", value);
        view->list = position;
        return 0;
    case 'o':
        view->output = strcmp(value, "-") == 0 ? NULL : value;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (view->format == VIEW_FORMATS)
            view->format = format_of_file(view->output);
        if (view->format == VIEW_PPROF && isatty(view_descriptor(view)))
            cli_fail("pprof is binary: give --output");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp view_argp = {
    .options =
        (const struct argp_option[]){
            {"format", 'f', "FORMAT", 0,
             "text, json, folded, pprof, html or suppressions (default: by the output's ending, or text)", 0},
            {"output", 'o', "FILE", 0, "Write to FILE, whole or not at all", 0},
            {"list", KEY_LIST, "LIST", 0,
             "What folded, pprof and suppressions hold: leaks, survivors or usage (default: the first with records)",
             0},
            {0}},
    .parser = parse_view,
    .children = (const struct argp_child[]){{.argp = &view_top_argp}, {0}},
};

static bool wants_colour(int descriptor)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

struct text view_new_text(size_t top, int descriptor)
{
    return (struct text){.colour = wants_colour(descriptor), .top = top, .see_rest = "add --top=all"};
}

int view_descriptor(const struct view *view)
{
    return view->output ? -1 : STDOUT_FILENO;
}

void view_put_json(struct buffer *out, const struct report *report)
{
    size_t length;
    char *line = cli_must(report_render_json(report, &length));
    if (out->length || out->failed) {
        buffer_add(out, line, length);
        free(line);
        return;
    }
    buffer_free(out); /* to spare a copy of what may be hundreds of megabytes */
    *out = (struct buffer){.bytes = line, .length = length, .capacity = length + 1};
}

void view_put_json_events(struct buffer *out, const struct gathering *gathering, size_t first)
{
    for (size_t i = first; i < gather_event_count(gathering); i++)
        view_put_json(out, gather_event(gathering, i));
}

void view_put_events(struct text *text, const struct gathering *gathering, size_t first)
{
    /* Counted apart, so that many killed processes cannot hide one fault. */
    size_t seen[2] = {0};
    size_t left_out = 0;
    for (size_t i = first; i < gather_event_count(gathering); i++) {
        const struct report *event = gather_event(gathering, i);
        bool is_fault = report_is_fault(event->event);
        if (seen[is_fault]++ >= (text->top ? text->top : 1)) {
            left_out++;
            continue;
        }
        text_report(text, event);
        buffer_put(&text->out, is_fault ? "\n" : "");
    }
    if (left_out)
        buffer_format(&text->out, "... and %zu more faults or unchecked processes. To see all: %s\n", left_out,
                      text->see_rest);
}

void view_put_text(struct text *text, const struct gathering *gathering, size_t first_event)
{
    view_put_events(text, gathering, first_event);
    if (gathering->merged)
        text_report(text, gathering->merged);
    else if (!gathering->faults)
        buffer_put(&text->out, "libphase: no process was checked\n");
    if (!gathering->merged || !(gathering->faults || gathering->unchecked))
        return;
    text_style(text, TEXT_ALARM);
    buffer_put(&text->out, "libphase: also reported: ");
    if (gathering->faults)
        text_count(text, gathering->faults, "fault");
    if (gathering->unchecked)
        buffer_format(&text->out, "%s%zu unchecked process%s", gathering->faults ? ", " : "", gathering->unchecked,
                      gathering->unchecked == 1 ? "" : "es");
    text_style(text, TEXT_PLAIN);
    buffer_put(&text->out, "\n");
}

static enum report_list chosen_list(const struct view *view, const struct report *report)
{
    if (view->list != REPORT_LISTS)
        return view->list;
    for (enum report_list list = 0; view->format != VIEW_SUPPRESSIONS && list < REPORT_PHASE_USAGE; list++)
        if (report_count(report, list))
            return list;
    return REPORT_LEAKS;
}

void view_show(const struct view *view, const struct gathering *gathering)
{
    static void (*const list_writers[VIEW_FORMATS])(struct buffer *, const struct report *, enum report_list) = {
        [VIEW_FOLDED] = write_folded, [VIEW_PPROF] = write_pprof, [VIEW_SUPPRESSIONS] = write_suppressions};
    struct text text = view_new_text(view->top, view_descriptor(view));
    if (view->format == VIEW_TEXT) {
        view_put_text(&text, gathering, 0);
    } else if (view->format == VIEW_HTML) {
        write_html(&text.out, gathering);
    } else if (view->format == VIEW_JSON) {
        view_put_json_events(&text.out, gathering, 0);
        if (gathering->merged)
            view_put_json(&text.out, gathering->merged);
    } else {
        list_writers[view->format](&text.out, gathering->merged, chosen_list(view, gathering->merged));
        if (gathering->faults || gathering->unchecked)
            cli_say("%s cannot hold the faults (%zu) or unchecked processes (%zu); text shows them",
                    format_names[view->format], gathering->faults, gathering->unchecked);
    }
    output_save(view->output, &text.out);
}
