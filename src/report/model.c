/* model.c - building a report. */
#include "report/model.h"

#include <stdlib.h>
#include <string.h>

const struct report_event_words report_event_words[REPORT_EVENTS] = {
    [REPORT_START] = {"start", NULL, NULL},
    [REPORT_UNCHECKED] = {"unchecked", NULL, NULL},
    [REPORT_NOTICE] = {"notice", NULL, NULL},
    [REPORT_EXIT] = {"exit", NULL, NULL},
    [REPORT_LIVE] = {"live", NULL, NULL},
    [REPORT_DOUBLE_FREE] = {"double-free", "double free", "freed again here"},
    [REPORT_INVALID_FREE] = {"invalid-free", "invalid free", "freed here"},
    [REPORT_MISMATCHED_FREE] = {"mismatched-free", "mismatched free", "freed here"},
    [REPORT_OVERFLOW] = {"overflow", "overflow", "detected here"},
    [REPORT_UNDERFLOW] = {"underflow", "underflow", "detected here"},
    [REPORT_WRITE_AFTER_FREE] = {"write-after-free", "write after free", "detected here"},
    [REPORT_USE_AFTER_FREE] = {"use-after-free", "use after free", "used here"},
    [REPORT_ESCAPE] = {"escape", "escape", "discarded here"},
    [REPORT_FORBIDDEN_ALLOCATION] = {"forbidden-allocation", "forbidden allocation", "requested here"},
    [REPORT_INJECTED_FAILURE] = {"injected-failure", "injected failure", "requested here"},
    [REPORT_MISUSE] = {"misuse", "misuse", "called here"},
};

const char *const report_list_names[REPORT_LISTS] = {
    [REPORT_LEAKS] = "leaks",
    [REPORT_SURVIVORS] = "survivors",
    [REPORT_STACK_USAGE] = "stack_usage",
    [REPORT_PHASE_USAGE] = "phase_usage",
};

struct report *report_new(enum report_event event, const struct report_process *process)
{
    struct report *report = calloc(1, sizeof *report);
    if (!report)
        return NULL;
    report->event = event;
    report->process = *process;
    report->process.program = report_intern(report, process->program);
    report->process.command = report_intern(report, process->command);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    while (report->stacks) {
        struct report_stack *stack = report->stacks;
        report->stacks = stack->next;
        free(stack->frames);
        free(stack);
    }
    for (int list = 0; list < REPORT_LISTS; list++)
        buffer_free(&report->lists[list]);
    table_clear(&report->hints);
    table_clear(&report->strings);
    table_clear(&report->frames);
    free(report);
}

const char *report_intern(struct report *report, const char *text)
{
    return text ? table_intern(&report->strings, text, strlen(text)) : NULL;
}

const struct report_frame *report_intern_frame(struct report *report, const struct report_frame *frame)
{
    struct report_frame key = *frame;
    key.function = report_intern(report, frame->function);
    key.file = report_intern(report, frame->file);
    key.module = report_intern(report, frame->module);
    key.build_id = report_intern(report, frame->build_id);
    return table_intern(&report->frames, &key, sizeof key);
}

bool report_stack_replace(struct report_stack *stack, struct buffer *frames)
{
    size_t length;
    void *taken = buffer_take(frames, &length);
    if (!taken)
        return false;
    free(stack->frames);
    stack->frames = taken;
    stack->count = length / sizeof(void *);
    return true;
}

struct report_stack *report_stack_take(struct report *report, struct buffer *frames, bool cut)
{
    struct report_stack *stack = calloc(1, sizeof *stack);
    if (!stack || !report_stack_replace(stack, frames)) {
        buffer_free(frames);
        free(stack);
        return NULL;
    }
    stack->cut = cut;
    stack->next = report->stacks;
    report->stacks = stack;
    return stack;
}

static bool is_libphase(const char *module)
{
    static const char name[] = "libphase.so";
    return module && strncmp(basename(module), name, sizeof name - 1) == 0;
}

struct report_stack *report_stack_new(struct report *report, const struct report_address *addresses, size_t count,
                                      bool cut)
{
    if (!report)
        return NULL;
    struct buffer frames = {0};
    for (const struct report_address *address = addresses; count > 0; address++, count--) {
        if (is_libphase(address->module))
            continue;
        const struct report_frame *frame =
            report_intern_frame(report, &(struct report_frame){.module = address->module,
                                                               .build_id = address->build_id,
                                                               .offset = address->offset,
                                                               .unloaded = address->unloaded});
        if (!frame)
            return report_stack_take(report, &frames, true);
        buffer_add_pointer(&frames, frame);
    }
    return report_stack_take(report, &frames, cut);
}

void report_add(struct report *report, enum report_list list, const struct report_record *record)
{
    if (!report)
        return;
    struct report_record copy = *record;
    copy.phase = report_intern(report, record->phase);
    buffer_add(&report->lists[list], &copy, sizeof copy);
    if (report->lists[list].failed)
        report_add_hint(report, "memory ran out, so this report is incomplete");
}

void report_set_fault(struct report *report, const struct report_fault *fault)
{
    if (!report)
        return;
    report->fault = *fault;
    report->fault.phase = report_intern(report, fault->phase);
}

void report_set_message(struct report *report, const char *message)
{
    if (report)
        report->message = report_intern(report, message);
}

void report_add_hint(struct report *report, const char *hint)
{
    if (report && hint)
        table_intern(&report->hints, hint, strlen(hint));
}

size_t report_count(const struct report *report, enum report_list list)
{
    return report ? BUFFER_COUNT(&report->lists[list], struct report_record) : 0;
}

struct report_record *report_records(const struct report *report, enum report_list list)
{
    return BUFFER_ITEMS(&report->lists[list], struct report_record);
}

void report_record_sum(struct report_record *sum, const struct report_record *record)
{
    sum->blocks += record->blocks;
    sum->bytes += record->bytes;
    sum->indirect_blocks += record->indirect_blocks;
    sum->indirect_bytes += record->indirect_bytes;
    sum->peak_bytes += record->peak_bytes;
    /* Unsigned, so that absurd figures in a saved file cannot overflow. */
    sum->grown_blocks = (int64_t)((uint64_t)sum->grown_blocks + (uint64_t)record->grown_blocks);
    sum->grown_bytes = (int64_t)((uint64_t)sum->grown_bytes + (uint64_t)record->grown_bytes);
}

struct report_record report_total(const struct report *report, enum report_list list)
{
    struct report_record total = {0};
    for (size_t i = 0; i < report_count(report, list); i++)
        report_record_sum(&total, &report_records(report, list)[i]);
    return total;
}
