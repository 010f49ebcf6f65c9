#include "check/fault.h"

#include "check/compose.h"
#include "check/own.h"
#include "check/settings.h"
#include "heap/heap.h"
#include "stack/capture.h"
#include "stack/names.h"
#include "stack/rule.h"
#include "stack/walk.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FAULT_DEPTH = 64 };

static unsigned reported;

struct work {
    const struct fault *fault;
    const char *format;
    va_list arguments;
};

static uint32_t stack_of(const struct fault *fault)
{
    size_t depth = max_size(FAULT_DEPTH, capture_state.depth[CAPTURE_ALLOCATION]);
    if (!fault->caller.slot && !fault->interrupted)
        return 0;
    own_hold_off_fork();
    rules_start(); /* with stacks off, this is the first need of it */
    own_allow_fork();
    DECLARE_WALK(walk, depth);
    if (fault->interrupted)
        walk_interrupted(&walk, fault->interrupted);
    else
        walk_stack(&walk, fault->caller);
    return origin_of_frames(walk.frames, walk.depth, walk.cut);
}

static void write_fault(void *argument)
{
    struct work *work = argument;
    const struct fault *fault = work->fault;
    struct draft draft;
    char message[1024];
    vsnprintf(message, sizeof message, work->format, work->arguments); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    compose_begin(&draft, fault->event, compose_count_live());
    if (draft.report) {
        bool stacks = check_settings.stacks;
        report_set_message(draft.report, message);
        report_set_fault(
            draft.report,
            &(struct report_fault){
                .address = (uintptr_t)fault->address,
                .size = fault->block.size,
                .phase = name_text(fault->phase ? fault->phase : origin_labels(fault->block.allocated).name),
                .stack = compose_stack(&draft, stack_of(fault)),
                .freed = stacks ? compose_stack(&draft, fault->block.freed) : NULL,
                .allocated = stacks ? compose_stack(&draft, fault->block.allocated) : NULL,
            });
        if (fault->hint)
            report_add_hint(draft.report, fault->hint);
    }
    compose_finish(&draft);
    compose_deliver(&draft, true);
    compose_end(&draft);
}

void fault_report(const struct fault *fault, const char *format, ...)
{
    struct work work = {.fault = fault, .format = format};
    va_start(work.arguments, format);
    own_run(write_fault, &work);
    va_end(work.arguments);
    FETCH_ADD(reported, fault->event != REPORT_INJECTED_FAILURE);
}

void fault_stop(void)
{
    if (!check_settings.go_on)
        abort();
}

unsigned fault_count(void)
{
    return LOAD(reported);
}

uint16_t fault_phase_of(struct block block)
{
    const struct heap *heap = LOAD(block.span->heap);
    return heap && heap->phase ? heap->name : 0;
}

struct fault fault_about(enum report_event event, struct block block, struct caller caller)
{
    return (struct fault){.event = event,
                          .address = block_start(block),
                          .block = {.allocated = block_origin(block), .size = block_size(block)},
                          .phase = fault_phase_of(block),
                          .caller = caller};
}
