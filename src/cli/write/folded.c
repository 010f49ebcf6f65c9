/* folded.c - "main;parse;strdup 48", the input of flamegraph.pl, inferno and speedscope. */
#include <inttypes.h>

#include "cli/write/view.h"

static void put_frame(struct buffer *out, const struct report_frame *frame)
{
    size_t start = out->length;
    text_frame_name(out, frame);
    /* The format has no quoting. */
    for (size_t i = start; i < out->length; i++)
        if (out->bytes[i] == ';')
            out->bytes[i] = ':';
}

void write_folded(struct buffer *out, const struct report *report, enum report_list list)
{
    for (size_t i = 0; i < report_count(report, list); i++) {
        const struct report_record *record = &report_records(report, list)[i];
        size_t depth = report_depth_to_entry(record->stack);
        if (depth == 0)
            buffer_put(out, "[no stack]");
        else if (report_misses_entry(record->stack))
            buffer_put(out, "[cut short];");
        while (depth-- > 0) {
            put_frame(out, record->stack->frames[depth]);
            buffer_put(out, depth ? ";" : "");
        }
        buffer_format(out, " %" PRIu64 "\n", record->bytes);
    }
}
