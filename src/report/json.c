/* json.c - a report as one line of JSON. docs/reports.md describes the fields. */
#include <inttypes.h>

#include "report/escape.h"
#include "report/model.h"

/* A comma is due unless a container has just opened. */
static void separate(struct buffer *out)
{
    if (out->length && out->bytes[out->length - 1] != '{' && out->bytes[out->length - 1] != '[')
        buffer_put(out, ",");
}

static void put_key(struct buffer *out, const char *key)
{
    separate(out);
    buffer_put(out, "\"");
    buffer_put(out, key);
    buffer_put(out, "\":");
}

static void put_signed(struct buffer *out, const char *key, int64_t number)
{
    put_key(out, key);
    buffer_format(out, "%" PRId64, number);
}

/* Many parsers refuse a whole line for one integer past INT64_MAX, such as the size in malloc(-1). */
static void put_number(struct buffer *out, const char *key, uint64_t number)
{
    put_signed(out, key, number > INT64_MAX ? INT64_MAX : (int64_t)number);
}

static void put_string_if_known(struct buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    put_key(out, key);
    escape_json(out, text);
}

static void put_flag_if_set(struct buffer *out, const char *key, bool flag)
{
    if (!flag)
        return;
    put_key(out, key);
    buffer_put(out, "true");
}

static void put_frame_members(struct buffer *out, const struct report_frame *frame)
{
    put_string_if_known(out, "function", frame->function);
    put_string_if_known(out, "file", frame->file);
    if (frame->line)
        put_number(out, "line", frame->line);
    put_string_if_known(out, "module", frame->module);
    put_string_if_known(out, "build_id", frame->build_id);
    put_number(out, "offset", frame->offset);
    put_flag_if_set(out, "inlined", frame->inlined);
    put_flag_if_set(out, "unloaded", frame->unloaded);
}

/* A large report repeats a few frames millions of times. `written` says where in `out` each first stood. */
static void put_frame(struct buffer *out, struct table *written, const struct report_frame *frame)
{
    struct buffer_part *part = table_get(written, &frame, sizeof(void *), sizeof *part);
    if (buffer_repeat(out, part))
        return;
    put_frame_members(out, frame);
    buffer_end_part(out, part);
}

static void put_stack(struct buffer *out, struct table *written, const char *key, const struct report_stack *stack)
{
    put_key(out, key);
    buffer_put(out, "[");
    for (size_t i = 0; i < report_depth(stack); i++) {
        separate(out);
        buffer_put(out, "{");
        put_frame(out, written, stack->frames[i]);
        put_flag_if_set(out, "cut", stack->cut && i + 1 == stack->count);
        buffer_put(out, "}");
    }
    buffer_put(out, "]");
}

static void put_record(struct buffer *out, struct table *written, enum report_list list,
                       const struct report_record *record)
{
    separate(out);
    buffer_put(out, "{");
    put_number(out, "blocks", record->blocks);
    put_number(out, "bytes", record->bytes);
    if (list == REPORT_LEAKS) {
        put_number(out, "indirect_blocks", record->indirect_blocks);
        put_number(out, "indirect_bytes", record->indirect_bytes);
        put_flag_if_set(out, "reachable", record->reachable);
    }
    if (list == REPORT_SURVIVORS || record->grown_blocks || record->grown_bytes) {
        put_signed(out, "grown_blocks", record->grown_blocks);
        put_signed(out, "grown_bytes", record->grown_bytes);
    }
    if (list == REPORT_STACK_USAGE || list == REPORT_PHASE_USAGE)
        put_number(out, "peak_bytes", record->peak_bytes);
    put_key(out, "phase");
    escape_json(out, record->phase);
    if (list != REPORT_PHASE_USAGE)
        put_stack(out, written, "stack", record->stack);
    buffer_put(out, "}");
}

static void put_lists(struct buffer *out, struct table *written, const struct report *report)
{
    for (enum report_list list = 0; list < REPORT_LISTS; list++) {
        if (list != REPORT_LEAKS && list != REPORT_SURVIVORS && report_count(report, list) == 0)
            continue;
        put_key(out, report_list_names[list]);
        buffer_put(out, "[");
        for (size_t i = 0; i < report_count(report, list); i++)
            put_record(out, written, list, &report_records(report, list)[i]);
        buffer_put(out, "]");
    }
    put_number(out, "suppressed_blocks", report->suppressed.blocks);
    put_number(out, "suppressed_bytes", report->suppressed.bytes);
}

static void put_fault(struct buffer *out, struct table *written, const struct report_fault *fault)
{
    put_key(out, "address");
    buffer_format(out, "\"0x%" PRIx64 "\"", fault->address);
    put_number(out, "size", fault->size);
    put_string_if_known(out, "phase", fault->phase);
    put_stack(out, written, "stack", fault->stack);
    if (fault->freed)
        put_stack(out, written, "freed", fault->freed);
    if (fault->allocated)
        put_stack(out, written, "allocated", fault->allocated);
}

static void put_process(struct buffer *out, const struct report_process *process)
{
    uint64_t milliseconds = (uint64_t)(process->time * 1000 + 0.5);
    put_signed(out, "pid", process->pid);
    put_key(out, "time");
    buffer_format(out, "%" PRIu64 ".%03" PRIu64, milliseconds / 1000, milliseconds % 1000);
    put_string_if_known(out, "program", process->program);
    put_string_if_known(out, "command", process->command);
    put_number(out, "live_blocks", process->live_blocks);
    put_number(out, "live_bytes", process->live_bytes);
    put_number(out, "resident_bytes", process->resident_bytes);
}

static void put_hints(struct buffer *out, const struct table *hints)
{
    if (table_count(hints) == 0)
        return;
    put_key(out, "hints");
    buffer_put(out, "[");
    for (const void *hint = table_first(hints); hint; hint = table_next(hint)) {
        separate(out);
        escape_json(out, table_key(hint));
    }
    buffer_put(out, "]");
}

char *report_render_json(const struct report *report, size_t *length)
{
    if (!report)
        return NULL;
    struct buffer out = {0};
    struct table written = {0};
    buffer_put(&out, "{");
    put_number(&out, "version", REPORT_VERSION);
    put_string_if_known(&out, "event", report_event_words[report->event].name);
    put_process(&out, &report->process);
    put_string_if_known(&out, "message", report->message);
    if (report_has_lists(report->event))
        put_lists(&out, &written, report);
    if (report_is_fault(report->event))
        put_fault(&out, &written, &report->fault);
    table_clear(&written);
    put_hints(&out, &report->hints);
    buffer_put(&out, "}\n");
    return buffer_take(&out, length);
}
