/* options.c - the table of variables, and the parsing and help that it drives. */
#include "shim/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/options_values.h"

enum { STACKS_MAX = 128, EXITCODE_MAX = 255, SHOWN_VALUE_MAX = 40 };

static bool means_off(const char *value)
{
    bool on;
    return value_switch(value, &on) && !on;
}

/* Blanks are kept: they may be part of a file's name. */
static bool copy_text(char *field, const char *value)
{
    size_t length = strlen(value);
    if (length >= OPTION_TEXT_MAX)
        return false;
    memcpy(field, value, length + 1);
    return true;
}

/* Defines parse_FIELD for an enumeration, from its keywords in order. */
#define KEYWORD_PARSER(field, ...)                                        \
    static bool parse_##field(struct options *options, const char *value) \
    {                                                                     \
        static const char *const keywords[] = {__VA_ARGS__, NULL};        \
        unsigned position;                                                \
        if (!value_keyword(value, keywords, &position))                   \
            return false;                                                 \
        options->field = position;                                        \
        return true;                                                      \
    }

KEYWORD_PARSER(strategy, "pool", "arena", "fixed", "debug", "guard")
KEYWORD_PARSER(leaks, "lost", "all", "off")
KEYWORD_PARSER(format, "text", "json")
KEYWORD_PARSER(bad_free, "abort", "report")

static bool parse_leaks_or_switch(struct options *options, const char *value)
{
    bool on;
    if (!value_switch(value, &on))
        return parse_leaks(options, value);
    options->leaks = on ? LEAKS_LOST : LEAKS_OFF;
    return true;
}

static bool parse_stacks(struct options *options, const char *value)
{
    options->stacks = 0;
    return means_off(value) || value_count(value, 1, STACKS_MAX, &options->stacks);
}

static bool parse_report(struct options *options, const char *value)
{
    return value_is(value, "stderr") || copy_text(options->report, value);
}

static bool parse_exitcode(struct options *options, const char *value)
{
    return value_count(value, 1, EXITCODE_MAX, &options->exitcode);
}

static bool parse_suppress(struct options *options, const char *value)
{
    return copy_text(options->suppress, value);
}

static bool parse_only(struct options *options, const char *value)
{
    return copy_text(options->only, value);
}

static bool parse_signal(struct options *options, const char *value)
{
    return value_signal(value, &options->signal);
}

static bool parse_interval(struct options *options, const char *value)
{
    options->interval_ms = OPTION_INTERVAL_REQUEST;
    return value_is(value, "request") || value_milliseconds(value, &options->interval_ms);
}

static bool parse_limit(struct options *options, const char *value)
{
    return value_bytes(value, &options->limit);
}

static bool parse_fail(struct options *options, const char *value)
{
    return value_failure(value, &options->fail);
}

static bool parse_stats(struct options *options, const char *value)
{
    return value_switch(value, &options->stats);
}

static bool parse_help(struct options *options, const char *value)
{
    return value_switch(value, &options->help);
}

/* A test fails when the table in docs/options.md differs from this one. */
const struct option_row option_rows[] = {
    {"PHASE_STRATEGY", "pool, arena, fixed, debug or guard", "pool", "Where blocks come from", parse_strategy, false},
    {"PHASE_STACKS", "1 to 128, or off", "16", "Frames kept for each block; off still finds leaks and bad frees",
     parse_stacks, false},
    {"PHASE_LEAKS", "lost, all or off", "lost", "Report unreachable blocks, every unfreed block, or none",
     parse_leaks_or_switch, false},
    {"PHASE_REPORT", "stderr, or a path under 4096 bytes", "stderr",
     "Where reports are appended; %p is the pid and %e the program", parse_report, false},
    {"PHASE_FORMAT", "text or json", "text", "The format of reports", parse_format, false},
    {"PHASE_EXITCODE", "1 to 255", NULL, "Exit status when leaks are reported and the program would have exited 0",
     parse_exitcode, false},
    {"PHASE_SUPPRESS", "a path under 4096 bytes", NULL, "A file of leak:pattern lines, naming leaks to leave out",
     parse_suppress, false},
    {"PHASE_ONLY", "comma-separated patterns, under 4096 bytes", NULL,
     "Report only leaks whose program, module, file or function matches", parse_only, false},
    {"PHASE_BAD_FREE", "abort or report", "abort", "After a bad free is reported: stop, or skip that free and go on",
     parse_bad_free, false},
    {"PHASE_SIGNAL", "a spare signal, such as USR2, RTMIN+1 or 12", NULL,
     "This signal marks a phase and writes a live report", parse_signal, false},
    {"PHASE_INTERVAL", "a time such as 500ms, 30s, 10m or 1h, or request", NULL,
     "Mark a phase and write a live report this often, or only on request", parse_interval, false},
    {"PHASE_LIMIT", "a size such as 64M or 2GiB", NULL, "Heap budget; past it, NULL and ENOMEM", parse_limit, false},
    {"PHASE_FAIL", "N, N+, a share such as 1% or 1%:SEED, or stack:N", NULL,
     "Fail the Nth allocation, all from the Nth on, a share, or the Nth stack's first", parse_fail, false},
    {"PHASE_STATS", "0 or 1", "0", "Report usage by phase and by stack at exit", parse_stats, true},
    {"PHASE_HELP", "0 or 1", "0", "List these variables", parse_help, true},
    {0},
};

const char *options_value_in(const char *entry, const char *name)
{
    for (; *name; name++, entry++)
        if (*entry != *name)
            return NULL;
    return *entry == '=' ? entry + 1 : NULL;
}

/* The first entry counts, as with getenv. */
static const char *find_value(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *value = options_value_in(*environment, name);
        if (value)
            return value_is_blank(value) ? NULL : value;
    }
    return NULL;
}

struct line {
    char *text;
    size_t length, size;
};

/* Adds at most `most` bytes. Control characters become '?', so that a value cannot break the line. */
static void line_add(struct line *line, const char *text, size_t most)
{
    for (; *text && most > 0 && line->length + 1 < line->size; text++, most--)
        line->text[line->length++] = (char)((unsigned char)*text < ' ' || *text == '\x7f' ? '?' : *text);
    if (line->size > 0)
        line->text[line->length] = '\0';
}

static void describe_bad_value(struct line *line, const struct option_row *row, const char *value)
{
    line_add(line, row->name, SIZE_MAX);
    line_add(line, "=\"", SIZE_MAX);
    line_add(line, value, SHOWN_VALUE_MAX);
    line_add(line, strlen(value) > SHOWN_VALUE_MAX ? "...\"" : "\"", SIZE_MAX);
    line_add(line, " is not valid: expected ", SIZE_MAX);
    line_add(line, row->accepts, SIZE_MAX);
}

bool options_parse(struct options *options, char *const *environment, char *error, size_t error_size)
{
    struct line line = {.size = error_size};
    line.text = error;
    options->fail.seed = 1;
    for (const struct option_row *row = option_rows; row->name; row++) {
        const char *value = find_value(environment, row->name);
        if (!value)
            value = row->preset;
        if (value && !row->parse(options, value)) {
            describe_bad_value(&line, row, value);
            return false;
        }
    }
    if (options->strategy == STRATEGY_FIXED && options->limit == 0) {
        line_add(&line, "PHASE_STRATEGY=fixed needs PHASE_LIMIT, a size such as 64M or 2GiB", SIZE_MAX);
        return false;
    }
    return true;
}

/* As snprintf does, returns the length that the whole text needs. */
static size_t write_help(char *text, size_t size)
{
    int length = snprintf(text, size, "libphase " PHASE_VERSION " reads these environment variables:\n");
    for (const struct option_row *row = option_rows; row->name; row++)
        length += snprintf(text ? text + length : NULL, text ? size - (size_t)length : 0,
                           "  %-15s %s\n  %-15s   %s (default: %s)\n", row->name, row->help, "", row->accepts,
                           row->preset ? row->preset : "unset");
    return (size_t)length;
}

char *options_help(void)
{
    size_t size = write_help(NULL, 0) + 1;
    char *text = malloc(size);
    if (text)
        write_help(text, size);
    return text;
}
