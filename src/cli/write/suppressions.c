/* suppressions.c - a PHASE_SUPPRESS file that silences a report, one line for each function that allocated. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/write/view.h"
#include "report/escape.h"

/* What a line cannot hold becomes a wildcard: escaped bytes, and a sign that would start a comment. */
static void put_literal(struct buffer *out, const char *name)
{
    struct buffer text = {0};
    escape_text(&text, name);
    for (const char *at = buffer_text(&text); *at;) {
        size_t unsafe = strncmp(at, " #", 2) == 0 ? 2 : 0;
        if (strncmp(at, "\\x", 2) == 0)
            unsafe = strnlen(at, 4);
        buffer_add(out, unsafe ? "*" : at, 1);
        at += unsafe ? unsafe : 1;
    }
    buffer_free(&text);
}

/* Never the C and C++ runtimes: their strdup and operator new are in everyone's leaks. */
static bool is_other_library(const struct report_frame *frame, const struct report_frame *own)
{
    return frame->module && !report_module_is_runtime(frame->module) && !strstr(frame->module, "/libstdc++") &&
           !(own && frame->module == own->module);
}

/* Everything passes through xmalloc and its kin. */
static bool is_wrapper(const char *function)
{
    static const char *const words[] = {"alloc", "strdup", "strndup", "operator new", NULL};
    for (const char *const *word = words; *word; word++) {
        const char *found = strcasestr(function, *word);
        if (found && found < function + strcspn(function, "<(")) /* not in a type such as std::allocator */
            return true;
    }
    return false;
}

/* A pattern matches anywhere in a stack, so the user's innermost function hides the least. Where that is main or has
 * no name, the library function that it called is narrower. */
static const struct report_frame *frame_to_name(const struct report_stack *stack)
{
    const struct report_frame *own = report_own_frame(stack);
    bool reached = false;
    for (size_t i = 0; i < report_depth(stack); i++) {
        const struct report_frame *frame = stack->frames[i];
        reached |= frame == own;
        if (reached && report_frame_is_own(frame) && frame->function && !report_frame_is_main(frame) &&
            !is_wrapper(frame->function))
            return frame;
    }
    if (own && own->function && !report_frame_is_main(own))
        return own;
    const struct report_frame *best = own;
    for (size_t i = 0; i < report_depth(stack) && stack->frames[i] != own; i++)
        if (is_other_library(stack->frames[i], own) && (stack->frames[i]->function || !best))
            best = stack->frames[i];
    return best;
}

static void put_suppression(struct text *text, const char *pattern, const struct report_record *sum)
{
    buffer_put(&text->out, "\n# ");
    text_amount(text, sum->bytes, sum->blocks);
    if (strcmp(pattern, "^main$") == 0 || pattern[0] != '^' || is_wrapper(pattern)) {
        buffer_put(&text->out, ". Broad: this hides later leaks too");
        cli_say("leak:%s will hide later leaks too; `phase diff` against a baseline is exact", pattern);
    }
    buffer_format(&text->out, "\nleak:%s\n", pattern);
}

void write_suppressions(struct buffer *out, const struct report *report, enum report_list list)
{
    struct table sums = {0};
    size_t nameless = 0;
    for (size_t i = 0; i < report_count(report, list); i++) {
        const struct report_record *record = &report_records(report, list)[i];
        const struct report_frame *frame = frame_to_name(record->stack);
        if (!frame) {
            nameless++;
            continue;
        }
        struct buffer pattern = {0};
        buffer_put(&pattern, frame->function ? "^" : "/");
        put_literal(&pattern, frame->function ? frame->function : basename(frame->module));
        buffer_put(&pattern, "$");
        report_record_sum(cli_must(table_get(&sums, pattern.bytes, pattern.length, sizeof *record)), record);
        buffer_free(&pattern);
    }
    struct text text = {.out = *out};
    buffer_put(&text.out, "# For PHASE_SUPPRESS. A line hides every leak that has a matching frame.\n");
    for (const struct report_record *sum = table_first(&sums); sum; sum = table_next(sum))
        put_suppression(&text, table_key(sum), sum);
    if (nameless)
        cli_say("records with no frame to name, and so no suppression: %zu", nameless);
    table_clear(&sums);
    *out = text.out;
}
