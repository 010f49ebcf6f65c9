/* filter.c - PHASE_SUPPRESS and PHASE_ONLY. Patterns are LeakSanitizer's: a substring, in which `*` is any text,
 * a leading `^` is the start and a trailing `$` the end. */
#include "report/filter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/escape.h"

enum { FILE_MIB_MAX = 16, QUOTED_MAX = 60 };

/* Both hold keys. Ready-made suppressions are thousands of whole names, so those are looked up and not tried in turn.
 */
struct patterns {
    struct table names, others;
};

struct report_filter {
    struct patterns suppress, only;
};

struct slice {
    const char *start, *end;
};

struct report_filter *report_filter_new(void)
{
    return calloc(1, sizeof(struct report_filter));
}

static void free_patterns(struct patterns *patterns)
{
    table_clear(&patterns->names);
    table_clear(&patterns->others);
}

void report_filter_free(struct report_filter *filter)
{
    if (!filter)
        return;
    free_patterns(&filter->suppress);
    free_patterns(&filter->only);
    free(filter);
}

static size_t length_of(struct slice slice)
{
    return (size_t)(slice.end - slice.start);
}

static bool add_pattern(struct patterns *patterns, struct slice pattern)
{
    size_t length = length_of(pattern);
    if (pattern.start[0] == '^' && pattern.end[-1] == '$' && !memchr(pattern.start, '*', length))
        return table_intern(&patterns->names, pattern.start + 1, length - 2);
    return table_intern(&patterns->others, pattern.start, length);
}

static bool is_empty(const struct patterns *patterns)
{
    return table_count(&patterns->names) + table_count(&patterns->others) == 0;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static struct slice trimmed(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return (struct slice){start, end};
}

/* A comment follows a blank, since C++ names such as {lambda()#1} hold the sign too. */
static struct slice without_comment(const char *start, const char *end)
{
    const char *stop = start;
    while (stop < end && !(*stop == '#' && (stop == start || is_blank(stop[-1]))))
        stop++;
    return trimmed(start, stop);
}

/* Empty when the line is not a suppression. */
static struct slice pattern_of(struct slice line)
{
    static const char prefix[] = "leak:";
    bool has_prefix = strncmp(line.start, prefix, sizeof prefix - 1) == 0;
    return trimmed(has_prefix ? line.start + sizeof prefix - 1 : line.end, line.end);
}

static bool fail(const char *source, const char *reason, char *error, size_t error_size)
{
    (void)snprintf(error, error_size, "%s: %s", source, reason);
    return false;
}

static bool fail_at_line(const char *source, size_t number, struct slice line, char *error, size_t error_size)
{
    char found[QUOTED_MAX + 2] = "";
    memcpy(found, line.start, length_of(line) <= QUOTED_MAX ? length_of(line) : QUOTED_MAX + 1);
    struct buffer quoted = {0};
    escape_text_up_to(&quoted, found, QUOTED_MAX);
    (void)snprintf(error, error_size, "%s:%zu: expected leak:PATTERN, found \"%s\"", source, number,
                   buffer_text(&quoted));
    buffer_free(&quoted);
    return false;
}

bool report_filter_suppress_text(struct report_filter *filter, const char *text, const char *source, char *error,
                                 size_t error_size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    for (size_t number = 1; *text; number++) {
        /* On any line, because files get joined. */
        if (strncmp(text, byte_order_mark, sizeof byte_order_mark - 1) == 0)
            text += sizeof byte_order_mark - 1;
        const char *end = text + strcspn(text, "\r\n");
        struct slice line = without_comment(text, end);
        text = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
        if (length_of(line) == 0)
            continue;
        struct slice pattern = pattern_of(line);
        if (length_of(pattern) == 0)
            return fail_at_line(source, number, line, error, error_size);
        if (!filter || !add_pattern(&filter->suppress, pattern))
            return fail(source, strerrordesc_np(ENOMEM), error, error_size);
    }
    return true;
}

bool report_filter_suppress_file(struct report_filter *filter, const char *path, char *error, size_t error_size)
{
    struct buffer text = {0};
    bool good;
    if (!buffer_add_file(&text, path, (size_t)FILE_MIB_MAX << 20))
        good = fail(path, strerrordesc_np(errno), error, error_size);
    else if (strlen(buffer_text(&text)) != text.length)
        good = fail(path, "holds NUL bytes, as UTF-16 does; save it as UTF-8", error, error_size);
    else
        good = report_filter_suppress_text(filter, buffer_text(&text), path, error, error_size);
    buffer_free(&text);
    return good;
}

bool report_filter_only(struct report_filter *filter, const char *patterns)
{
    while (*patterns) {
        const char *end = strchrnul(patterns, ',');
        struct slice pattern = trimmed(patterns, end);
        if (length_of(pattern) && (!filter || !add_pattern(&filter->only, pattern)))
            return false;
        patterns = end + (*end == ',');
    }
    return true;
}

/* fnmatch would give `[` and `?` a meaning, and C++ names hold them. */
static bool matches(const char *pattern, const char *name)
{
    const char *name_end = name + strlen(name);
    bool at_start = *pattern == '^';
    for (pattern += at_start;; at_start = false) {
        size_t length = strcspn(pattern, "*");
        bool is_last = pattern[length] == '\0';
        if (is_last && length > 0 && pattern[length - 1] == '$') {
            size_t rest = (size_t)(name_end - name);
            length--;
            return (at_start ? rest == length : rest >= length) && memcmp(name_end - length, pattern, length) == 0;
        }
        const char *found = memmem(name, (size_t)(name_end - name), pattern, length);
        if (!found || (at_start && found != name))
            return false;
        if (is_last)
            return true;
        name = found + length;
        pattern += length + 1;
    }
}

static bool any_matches(const struct patterns *patterns, const char *name)
{
    for (const void *pattern = table_first(&patterns->others); pattern; pattern = table_next(pattern))
        if (matches(table_key(pattern), name))
            return true;
    return table_find(&patterns->names, name, strlen(name));
}

enum { JUDGED = 1, SUPPRESSED = 2, WANTED = 4 };

static unsigned judge(const struct report_filter *filter, const char *name, struct table *verdicts)
{
    if (!name)
        return 0;
    unsigned unremembered = 0;
    unsigned *verdict = table_get(verdicts, &name, sizeof name, sizeof *verdict);
    if (!verdict)
        verdict = &unremembered;
    if (!*verdict)
        *verdict = JUDGED | (any_matches(&filter->suppress, name) ? SUPPRESSED : 0) |
                   (any_matches(&filter->only, name) ? WANTED : 0);
    return *verdict;
}

bool filter_accepts(const struct report_filter *filter, const char *program, const struct report_stack *stack,
                    struct table *verdicts)
{
    bool wants_all = is_empty(&filter->only);
    if (wants_all && is_empty(&filter->suppress))
        return true;
    unsigned verdict = wants_all ? WANTED : judge(filter, program, verdicts) & WANTED;
    for (size_t i = 0; i < report_depth(stack); i++) {
        const struct report_frame *frame = stack->frames[i];
        verdict |= judge(filter, frame->module, verdicts) | judge(filter, frame->file, verdicts) |
                   judge(filter, frame->function, verdicts);
    }
    return (verdict & WANTED) && !(verdict & SUPPRESSED);
}
