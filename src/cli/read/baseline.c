/* baseline.c - a rebuild moves addresses, lines and folders, so a stack is known by its names: each frame's function
 * and file name, or its module's name where it has no function. Lines only tell apart the leaks that share those
 * names, so that a second leak in a function that already leaked is still new. */
#include "cli/read/baseline.h"

#include <string.h>

#include "cli/cli.h"
#include "cli/read/gather.h"

/* Under the default depth, since where a stack is cut depends on what the compiler inlined. */
enum { FRAMES_COMPARED = 12 };
enum side { OLD, NEW, SIDES };

struct group {
    struct report_record sums[SIDES];
    size_t places[SIDES];
    const struct report_record *example;
    bool example_moved; /* the baseline has nothing at its lines */
};

struct tally {
    struct table groups; /* by names */
    struct table places; /* by names and lines, to the sides that have them */
};

static void put_name(struct buffer *key, const char *name, const char *ending)
{
    const char *end = strstr(name, ending);
    buffer_add(key, name, end && end > name ? (size_t)(end - name) : strlen(name));
    buffer_add(key, "", 1);
}

static void put_names(struct buffer *key, const struct report_stack *stack, size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        const struct report_frame *frame = stack->frames[i];
        /* libc's inner names come and go with its version and its debug package. */
        if (report_module_is_runtime(frame->module))
            continue;
        if (frame->function)
            put_name(key, frame->function, "(");
        if (frame->file)
            put_name(key, basename(frame->file), "/");
        else if (frame->module)
            put_name(key, basename(frame->module), ".so");
    }
}

static void put_lines(struct buffer *key, const struct report_stack *stack, size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        const struct report_frame *frame = stack->frames[i];
        uint64_t place = frame->line ? frame->line : frame->offset;
        if (!report_module_is_runtime(frame->module))
            buffer_add(key, &place, sizeof place);
    }
}

static void count_record(struct tally *tally, enum side side, const struct report_record *record)
{
    size_t depth = report_depth_to_entry(record->stack);
    if (depth > FRAMES_COMPARED)
        depth = FRAMES_COMPARED;
    struct buffer key = {0};
    put_names(&key, record->stack, depth);
    struct group *group =
        cli_must(key.failed ? NULL : table_get(&tally->groups, buffer_text(&key), key.length, sizeof *group));
    put_lines(&key, record->stack, depth);
    bool *sides = cli_must(key.failed ? NULL : table_get(&tally->places, buffer_text(&key), key.length, SIDES));
    buffer_free(&key);
    report_record_sum(&group->sums[side], record);
    group->places[side] += !sides[side];
    sides[side] = true;
    if (side == NEW && (!group->example || (!sides[OLD] && !group->example_moved))) {
        group->example = record;
        group->example_moved = !sides[OLD];
    }
}

static void judge_group(struct comparison *comparison, enum report_list list, const struct group *group)
{
    if (!group->example) {
        comparison->gone += list == REPORT_LEAKS;
        return;
    }
    struct report_record record = group->sums[NEW];
    record.stack = group->example->stack;
    record.phase = group->example->phase;
    record.reachable = group->example->reachable;
    record.grown_bytes = (int64_t)(record.bytes - group->sums[OLD].bytes);
    record.grown_blocks = (int64_t)(record.blocks - group->sums[OLD].blocks);
    /* More places with no more blocks is the same leak after a caller was split or a function was cloned. */
    bool is_new = !group->places[OLD] || (group->places[NEW] > group->places[OLD] && record.grown_blocks > 0);
    if (list == REPORT_LEAKS && is_new)
        gather_copy_record(comparison->fresh, list, &record);
    else if (record.grown_bytes > 0 || record.grown_blocks > 0)
        gather_copy_record(comparison->grown, list, &record);
}

struct comparison baseline_compare(const struct report *baseline, const struct report *report)
{
    const struct report *reports[SIDES] = {baseline, report};
    struct report_process process = report ? report->process : (struct report_process){0};
    struct comparison comparison = {.fresh = cli_must(report_new(REPORT_EXIT, &process)),
                                    .grown = cli_must(report_new(REPORT_EXIT, &process))};
    for (enum report_list list = REPORT_LEAKS; list <= REPORT_SURVIVORS; list++) {
        struct tally tally = {0};
        for (enum side side = OLD; side < SIDES; side++)
            for (size_t i = 0; i < report_count(reports[side], list); i++)
                count_record(&tally, side, &report_records(reports[side], list)[i]);
        for (const struct group *group = table_first(&tally.groups); group; group = table_next(group))
            judge_group(&comparison, list, group);
        table_clear(&tally.groups);
        table_clear(&tally.places);
    }
    report_arrange(comparison.fresh, NULL);
    report_arrange(comparison.grown, NULL);
    return comparison;
}

void baseline_free(struct comparison *comparison)
{
    report_free(comparison->fresh);
    report_free(comparison->grown);
}
