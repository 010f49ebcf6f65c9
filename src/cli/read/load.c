/* load.c - jansson parses every value, but one small piece at a time. A whole report's tree would take many times the
 * size of its text, and a report that was cut off would lose all its records. */
#include "cli/read/load.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/read/decode.h"

enum { PROBLEMS_SHOWN = 5, FILE_MIB_MAX = 2047 }; /* jansson counts positions in an int */

/* Returns the list that the member was, or REPORT_LISTS. */
static enum report_list take_member(struct cursor *cursor, struct report *report, struct decoding *decoding)
{
    json_t *key = cursor_name(cursor);
    if (!key)
        return REPORT_LISTS;
    const char *name = json_string_value(key);
    enum report_list list = 0;
    while (list < REPORT_LISTS && strcmp(report_list_names[list], name) != 0)
        list++;
    if (list < REPORT_LISTS)
        decode_list(cursor, report, list, decoding->known_frames);
    else
        decode_member(cursor, report, decoding, name);
    json_decref(key);
    return list;
}

static size_t count_lines(const char *from, const char *to)
{
    size_t lines = 0;
    for (const char *at = from; (at = memchr(at, '\n', (size_t)(to - at))); at++)
        lines++;
    return lines;
}

/* `lines_in` counts from the start of the report. */
static void complain(struct loader *loader, size_t lines_in, const char *problem)
{
    if (loader->problems++ < PROBLEMS_SHOWN)
        cli_say("%s:%zu: %s", loader->name, loader->lines_before + lines_in + 1, problem);
}

/* The line where good text ends: what follows a report that was cut short is not to blame. */
static size_t lines_taken(const char *start, const struct cursor *cursor)
{
    const char *end = cursor->next;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return count_lines(start, end);
}

/* A writer that was killed may have left no newline before the next report. */
static const char *next_report(const char *start, const char *end)
{
    static const char opening[] = "{\"version\"";
    for (const char *at = start + 1; (at = memchr(at, '{', (size_t)(end - at))); at++)
        if (at[-1] == '\n' || ((size_t)(end - at) >= sizeof opening && memcmp(at, opening, sizeof opening - 1) == 0))
            return at;
    return end;
}

/* A check whose leaks are missing must not pass for a clean one. */
static void mark_incomplete(struct report *report)
{
    if (report_count(report, REPORT_LEAKS) || report_count(report, REPORT_SURVIVORS)) {
        report_add_hint(report, "a report was damaged, so some of its records are missing");
        return;
    }
    report->event = REPORT_UNCHECKED;
    report_set_message(report, "its report is damaged");
}

static void load_report(struct loader *loader, struct cursor *cursor)
{
    struct report *report = cli_must(report_new(REPORT_START, &(struct report_process){0}));
    json_t *members = cli_must(json_object());
    struct table known_frames = {0};
    struct decoding decoding = {.members = members, .known_frames = &known_frames};
    const char *start = cursor->next;
    bool has_leaks = false;
    for (size_t i = 0; cursor_has_item(cursor, i, '}'); i++)
        has_leaks |= take_member(cursor, report, &decoding) == REPORT_LEAKS;
    table_clear(&known_frames);
    const char *unusable = decode_finish(report, &decoding);
    bool is_check = !unusable && report_has_lists(report->event);
    if (is_check && !has_leaks && !cursor->problem)
        cursor->problem = "the report has no \"leaks\"";
    if (decode_is_newer(&decoding))
        complain(loader, 0, "written by a newer libphase; only what this version understands is shown");
    else if (cursor->problem)
        complain(loader, lines_taken(start, cursor), cursor->problem);
    else if (unusable)
        complain(loader, 0, unusable);
    json_decref(members);
    if (is_check && cursor->problem)
        mark_incomplete(report);
    if (unusable)
        report_free(report);
    else
        loader->take(loader->context, report);
}

void load_text(struct loader *loader, const char *text, size_t length)
{
    struct cursor cursor = {.next = text, .end = text + length};
    const char *counted = text;
    bool in_array = cursor_take(&cursor, '['); /* as `jq --slurp` writes */
    while (cursor_has_more(&cursor)) {
        const char *start = cursor.next;
        loader->lines_before += count_lines(counted, start);
        counted = start;
        if (cursor_take(&cursor, '{')) {
            load_report(loader, &cursor);
        } else {
            cursor.problem = "not a libphase JSON report (UTF-8, as PHASE_FORMAT=json writes)";
            complain(loader, 0, cursor.problem);
        }
        if (cursor.problem)
            cursor.next = next_report(start, cursor.end);
        cursor.problem = NULL;
        in_array = in_array && (cursor_take(&cursor, ',') || !cursor_take(&cursor, ']'));
    }
    if (in_array && !loader->problems)
        complain(loader, lines_taken(counted, &cursor), "the array of reports is cut short");
    loader->lines_before += count_lines(counted, cursor.end);
}

void load_file(struct loader *loader)
{
    struct buffer text = {0};
    size_t limit = (size_t)FILE_MIB_MAX << 20;
    if (strcmp(loader->name, "-") == 0 ? !buffer_add_descriptor(&text, STDIN_FILENO, limit)
                                       : !buffer_add_file(&text, loader->name, limit)) {
        cli_say("%s: %s", loader->name, errno == EFBIG ? "larger than the limit of 2 GiB" : strerror(errno));
        loader->problems++;
    } else if (!cursor_has_more(&(struct cursor){.next = text.bytes, .end = text.bytes + text.length})) {
        complain(loader, 0, "the file is empty");
    } else {
        load_text(loader, text.bytes, text.length);
    }
    if (loader->problems > PROBLEMS_SHOWN)
        cli_say("%s: %zu more problems", loader->name, loader->problems - PROBLEMS_SHOWN);
    buffer_free(&text);
}

void load_unchecked(struct loader *loader, int pid, const char *program, const char *reason)
{
    struct report_process process = {.pid = pid, .program = program, .time = (double)time(NULL)};
    struct report *report = cli_must(report_new(REPORT_UNCHECKED, &process));
    report_set_message(report, reason);
    loader->take(loader->context, report);
}
