#include "cli/read/copy.h"

#include "cli/cli.h"

static const struct report_frame *copy_frame(struct copier *copier, const struct report_frame *frame)
{
    const struct report_frame **copy = cli_must(table_get(&copier->frames, &frame, sizeof(void *), sizeof(void *)));
    if (!*copy)
        *copy = cli_must(report_intern_frame(copier->to, frame));
    return *copy;
}

void copy_record(struct copier *copier, enum report_list list, const struct report_record *record)
{
    struct report_record copy = *record;
    if (record->stack) {
        struct buffer frames = {0};
        for (size_t i = 0; i < record->stack->count; i++)
            buffer_add_pointer(&frames, copy_frame(copier, record->stack->frames[i]));
        copy.stack = cli_must(report_stack_take(copier->to, &frames, record->stack->cut));
    }
    report_add(copier->to, list, &copy);
}
