/* baseline.c - a rebuild moves addresses, lines and folders, so a stack is known by its names: each frame's function
 * and file name, or its module's name where it has no function. Lines only tell apart the leaks that share those
 * names, so that a second leak in a function that already leaked is still new. */
#include "cli/read/baseline.h"

#include <string.h>

#include "cli/cli.h"
#include "cli/read/copy.h"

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
    struct table names, frames; /* from each frame to its entry in `names` */
    struct table groups;        /* by names */
    struct table places;        /* by names and lines, to the sides that have them */
    struct copier fresh, grown;
};

static void put_name(struct buffer *key, const char *name, const char *ending)
{
    const char *end = strstr(name, ending);
    buffer_add(key, name, end && end > name ? (size_t)(end - name) : strlen(name));
    buffer_add(key, "", 1);
}

/* Equal names give equal addresses, in either report. */
static const void *names_of(struct tally *tally, const struct report_frame *frame)
{
    const void **names = cli_must(table_get(&tally->frames, &frame, sizeof(void *), sizeof *names));
    if (*names)
        return *names;
    struct buffer key = {0};
    if (frame->function)
        put_name(&key, frame->function, "(");
    if (frame->file)
        put_name(&key, basename(frame->file), "/");
    else if (frame->module)
        put_name(&key, basename(frame->module), ".so");
    *names = cli_must(key.failed ? NULL : table_intern(&tally->names, buffer_text(&key), key.length));
    buffer_free(&key);
    return *names;
}

static void count_record(struct tally *tally, enum side side, const struct report_record *record)
{
    const void *names[FRAMES_COMPARED];
    uint64_t lines[1 + FRAMES_COMPARED]; /* after the group's address */
    size_t count = 0;
    for (size_t i = 0, depth = report_depth_to_entry(record->stack); i < depth && i < FRAMES_COMPARED; i++) {
        const struct report_frame *frame = record->stack->frames[i];
        /* libc's inner names come and go with its version and its debug package. */
        if (report_module_is_runtime(frame->module))
            continue;
        names[count++] = names_of(tally, frame);
        lines[count] = frame->line ? frame->line : frame->offset;
    }
    struct group *group = cli_must(table_get(&tally->groups, names, count * sizeof *names, sizeof *group));
    lines[0] = (uintptr_t)group;
    bool *sides = cli_must(table_get(&tally->places, lines, (1 + count) * sizeof *lines, SIDES));
    report_record_sum(&group->sums[side], record);
    group->places[side] += !sides[side];
    sides[side] = true;
    if (side == NEW && (!group->example || (!sides[OLD] && !group->example_moved))) {
        group->example = record;
        group->example_moved = !sides[OLD];
    }
}

static void judge_group(struct tally *tally, enum report_list list, const struct group *group)
{
    struct report_record record = group->sums[NEW];
    record.stack = group->example->stack;
    record.phase = group->example->phase;
    record.reachable = group->example->reachable;
    record.grown_bytes = (int64_t)(record.bytes - group->sums[OLD].bytes);
    record.grown_blocks = (int64_t)(record.blocks - group->sums[OLD].blocks);
    /* More places with no more blocks is the same leak after a caller was split or a function was cloned. */
    bool is_new = !group->places[OLD] || (group->places[NEW] > group->places[OLD] && record.grown_blocks > 0);
    if (list == REPORT_LEAKS && is_new)
        copy_record(&tally->fresh, list, &record);
    else if (record.grown_bytes > 0 || record.grown_blocks > 0)
        copy_record(&tally->grown, list, &record);
}

static void free_tally(struct tally *tally)
{
    table_clear(&tally->names);
    table_clear(&tally->frames);
    table_clear(&tally->groups);
    table_clear(&tally->places);
    table_clear(&tally->fresh.frames);
    table_clear(&tally->grown.frames);
}

struct comparison baseline_compare(const struct report *baseline, const struct report *report)
{
    const struct report *reports[SIDES] = {baseline, report};
    struct report_process process = report ? report->process : (struct report_process){0};
    struct comparison comparison = {.fresh = cli_must(report_new(REPORT_EXIT, &process)),
                                    .grown = cli_must(report_new(REPORT_EXIT, &process))};
    for (enum report_list list = REPORT_LEAKS; list <= REPORT_SURVIVORS; list++) {
        struct tally tally = {.fresh.to = comparison.fresh, .grown.to = comparison.grown};
        for (enum side side = OLD; side < SIDES; side++)
            for (size_t i = 0; i < report_count(reports[side], list); i++)
                count_record(&tally, side, &report_records(reports[side], list)[i]);
        for (const struct group *group = table_first(&tally.groups); group; group = table_next(group)) {
            if (group->example)
                judge_group(&tally, list, group);
            else
                comparison.gone += list == REPORT_LEAKS;
        }
        free_tally(&tally);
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
