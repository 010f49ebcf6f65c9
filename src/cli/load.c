/* load.c - jansson parses every value, but one list item at a time. A whole report's tree would take many times the
 * size of its text, and a report that was cut off would lose all its records. */
#include "cli/load.h"

#include <errno.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/decode.h"

enum { PROBLEMS_SHOWN = 5, FILE_MIB_MAX = 2047 }; /* jansson counts positions in an int */

struct cursor {
    const char *next, *end;
    const char *problem; /* the first one */
    json_error_t error;
    const char *counted; /* the loader has counted the lines up to here */
};

/* Also skips byte-order marks, on any line, because files get joined. */
static bool has_more(struct cursor *cursor)
{
    static const char mark[] = "\xef\xbb\xbf";
    while (cursor->next < cursor->end) {
        if (*cursor->next && strchr(" \t\r\n", *cursor->next))
            cursor->next++;
        else if (cursor->end - cursor->next >= 3 && memcmp(cursor->next, mark, 3) == 0)
            cursor->next += 3;
        else
            return true;
    }
    return false;
}

static bool take(struct cursor *cursor, char sign)
{
    if (cursor->problem || !has_more(cursor) || *cursor->next != sign)
        return false;
    cursor->next++;
    return true;
}

static void expect(struct cursor *cursor, char sign)
{
    if (!take(cursor, sign) && !cursor->problem)
        cursor->problem = "the report is cut short or damaged";
}

static json_t *take_value(struct cursor *cursor)
{
    if (cursor->problem)
        return NULL;
    json_t *value = json_loadb(cursor->next, (size_t)(cursor->end - cursor->next),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &cursor->error);
    if (value)
        cursor->next += cursor->error.position;
    else if (json_error_code(&cursor->error) == json_error_premature_end_of_input)
        cursor->problem = "the report is cut short";
    else
        cursor->problem = cursor->error.text;
    return value;
}

static void take_list(struct cursor *cursor, struct report *report, enum report_list list)
{
    expect(cursor, '[');
    if (take(cursor, ']'))
        return;
    do {
        json_t *record = take_value(cursor);
        if (record)
            cursor->problem = decode_record(report, list, record);
        json_decref(record);
    } while (take(cursor, ','));
    expect(cursor, ']');
}

/* Returns the list that the member was, or REPORT_LISTS. */
static enum report_list take_member(struct cursor *cursor, struct report *report, json_t *members)
{
    json_t *key = take_value(cursor);
    const char *name = json_is_string(key) ? json_string_value(key) : "";
    expect(cursor, ':');
    enum report_list list = 0;
    while (list < REPORT_LISTS && strcmp(report_list_names[list], name) != 0)
        list++;
    if (list < REPORT_LISTS)
        take_list(cursor, report, list);
    else
        json_object_set_new(members, name, take_value(cursor));
    json_decref(key);
    return list;
}

static void count_lines_to(struct loader *loader, struct cursor *cursor, const char *place)
{
    for (const char *at = cursor->counted; (at = memchr(at, '\n', (size_t)(place - at))); at++)
        loader->lines_before++;
    cursor->counted = place;
}

static void complain(struct loader *loader, const char *problem)
{
    if (loader->problems++ < PROBLEMS_SHOWN)
        cli_say("%s:%zu: %s", loader->name, loader->lines_before + 1, problem);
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
    bool has_leaks = false;
    if (!take(cursor, '}')) {
        do
            has_leaks |= take_member(cursor, report, members) == REPORT_LEAKS;
        while (take(cursor, ','));
        expect(cursor, '}');
    }
    const char *unusable = decode_members(report, members);
    bool is_check = !unusable && report_has_lists(report->event);
    if (is_check && !has_leaks && !cursor->problem)
        cursor->problem = "the report has no \"leaks\"";
    if (json_integer_value(json_object_get(members, "version")) > REPORT_VERSION && json_object_get(members, "event"))
        complain(loader, "written by a newer libphase; only what this version understands is shown");
    else if (cursor->problem || unusable)
        complain(loader, cursor->problem ? cursor->problem : unusable);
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
    struct cursor cursor = {.next = text, .end = text + length, .counted = text};
    while (has_more(&cursor)) {
        const char *start = cursor.next;
        count_lines_to(loader, &cursor, start);
        if (take(&cursor, '{')) {
            load_report(loader, &cursor);
        } else {
            cursor.problem = "not a libphase JSON report (UTF-8, as PHASE_FORMAT=json writes)";
            complain(loader, cursor.problem);
        }
        if (cursor.problem)
            cursor.next = next_report(start, cursor.end);
        cursor.problem = NULL;
    }
    count_lines_to(loader, &cursor, cursor.end);
}

void load_file(struct loader *loader)
{
    struct buffer text = {0};
    const char *path = strcmp(loader->name, "-") == 0 ? "/dev/stdin" : loader->name;
    if (!buffer_add_file(&text, path, (size_t)FILE_MIB_MAX << 20)) {
        cli_say("%s: %s", loader->name, errno == EFBIG ? "larger than the limit of 2 GiB" : strerror(errno));
        loader->problems++;
    } else if (!has_more(&(struct cursor){.next = text.bytes, .end = text.bytes + text.length})) {
        complain(loader, "the file is empty");
    } else {
        load_text(loader, text.bytes, text.length);
    }
    if (loader->problems > PROBLEMS_SHOWN)
        cli_say("%s: %zu more problems", loader->name, loader->problems - PROBLEMS_SHOWN);
    buffer_free(&text);
}
