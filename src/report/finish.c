/* finish.c - from raw records to the ones that are shown: named, merged, filtered and sorted. */
#include "report/filter.h"
#include "report/model.h"
#include "report/symbolize.h"

#include <string.h>

#define LARGER_FIRST(a, b) (((a) < (b)) - ((a) > (b)))

/* An unrolled loop or a cloned function gives one source line many addresses. They are one bug, so a frame with a
 * line is known by it. */
static void put_identity(struct buffer *key, const struct report_record *record)
{
    uint64_t head[] = {(uintptr_t)record->phase, record->reachable, record->stack && record->stack->cut};
    buffer_add(key, head, sizeof head);
    for (size_t i = 0; i < report_depth(record->stack); i++) {
        const struct report_frame *frame = record->stack->frames[i];
        uint64_t place[] = {(uintptr_t)frame->module, (uintptr_t)frame->function, (uintptr_t)frame->file,
                            frame->line ? frame->line : frame->offset};
        buffer_add(key, place, sizeof place);
    }
}

static void merge(struct report *report, enum report_list list)
{
    struct report_record *records = report_records(report, list);
    struct table firsts = {0};
    struct buffer key = {0};
    size_t kept = 0;
    for (size_t i = 0; i < report_count(report, list); i++) {
        buffer_truncate(&key, 0);
        put_identity(&key, &records[i]);
        struct report_record **first = key.failed ? NULL : table_get(&firsts, key.bytes, key.length, sizeof(void *));
        if (first && *first) {
            report_record_sum(*first, &records[i]);
            continue;
        }
        if (first)
            *first = &records[kept];
        records[kept++] = records[i];
    }
    buffer_truncate(&report->lists[list], kept * sizeof *records);
    buffer_free(&key);
    table_clear(&firsts);
}

static void drop_rejected(struct report *report, enum report_list list, const struct report_filter *filter)
{
    struct report_record *records = report_records(report, list);
    struct table verdicts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < report_count(report, list); i++) {
        if (filter_accepts(filter, report->process.program, records[i].stack, &verdicts))
            records[kept++] = records[i];
        else if (list == REPORT_LEAKS)
            report_record_sum(&report->suppressed, &records[i]);
    }
    buffer_truncate(&report->lists[list], kept * sizeof *records);
    table_clear(&verdicts);
}

static int compare_names(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

/* Breaks ties, so that a report does not depend on where the heap put things. */
static int compare_stacks(const struct report_stack *a, const struct report_stack *b)
{
    int order = 0;
    for (size_t i = 0; !order && i < report_depth(a) && i < report_depth(b); i++) {
        order = compare_names(a->frames[i]->module, b->frames[i]->module);
        if (!order)
            order = LARGER_FIRST(b->frames[i]->offset, a->frames[i]->offset);
    }
    return order ? order : LARGER_FIRST(report_depth(a), report_depth(b));
}

/* Only survivors have growth, so the other lists come out by size. */
static int compare_records(const void *left, const void *right)
{
    const struct report_record *a = left;
    const struct report_record *b = right;
    if (a->grown_bytes != b->grown_bytes)
        return LARGER_FIRST(a->grown_bytes, b->grown_bytes);
    if (a->bytes != b->bytes)
        return LARGER_FIRST(a->bytes, b->bytes);
    if (a->blocks != b->blocks)
        return LARGER_FIRST(a->blocks, b->blocks);
    int order = compare_stacks(a->stack, b->stack);
    return order ? order : compare_names(a->phase, b->phase);
}

void report_arrange(struct report *report, const struct report_filter *filter)
{
    for (enum report_list list = 0; list < REPORT_LISTS; list++) {
        merge(report, list);
        if (filter && (list == REPORT_LEAKS || list == REPORT_SURVIVORS))
            drop_rejected(report, list, filter);
        buffer_sort(&report->lists[list], sizeof(struct report_record), compare_records);
    }
}

void report_finish(struct report *report, const struct report_filter *filter)
{
    if (!report)
        return;
    symbolize(report, NULL);
    report_arrange(report, filter);
}
