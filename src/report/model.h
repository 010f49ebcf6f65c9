/* model.h - the inside of a report, for the symbolizer, the filter, the writers and the command.
 *
 * Always: every string and frame in a report is interned there, so equal ones have equal addresses. */
#ifndef REPORT_MODEL_H
#define REPORT_MODEL_H

#include "report/buffer.h"
#include "report/report.h"
#include "report/table.h"

enum { REPORT_VERSION = 1, REPORT_EVENTS = REPORT_MISUSE + 1 };

/* One call in the source. Its bytes are a table's key, so it has no padding. NULL and 0 mean unknown. */
struct report_frame {
    const char *function, *file, *module, *build_id;
    uint64_t offset;
    uint32_t line;
    uint16_t inlined; /* into the next frame, which has the same offset */
    uint16_t unloaded;
};
_Static_assert(sizeof(struct report_frame) == 6 * sizeof(uint64_t), "a key must have no padding");

struct report_stack {
    struct report_stack *next; /* in the report's list of all its stacks */
    const struct report_frame **frames;
    size_t count;
    bool cut;
};

struct report {
    enum report_event event;
    struct report_process process; /* pid 0 when several processes were merged */
    struct report_fault fault;
    const char *message;
    struct buffer lists[REPORT_LISTS]; /* of struct report_record */
    struct report_record suppressed;   /* the sum of the leaks that a filter dropped */
    struct table hints;                /* as keys */
    struct table strings, frames;
    struct report_stack *stacks;
};

struct report_event_words {
    const char *name; /* in JSON */
    const char *title;
    const char *here; /* what a fault's first stack shows */
};

extern const struct report_event_words report_event_words[REPORT_EVENTS];
extern const char *const report_list_names[REPORT_LISTS]; /* in JSON */

static inline bool report_is_fault(enum report_event event)
{
    return event >= REPORT_DOUBLE_FREE;
}

static inline bool report_has_lists(enum report_event event)
{
    return event == REPORT_EXIT || event == REPORT_LIVE;
}

static inline size_t report_depth(const struct report_stack *stack)
{
    return stack ? stack->count : 0;
}

/* These give NULL when memory runs out. */
const char *report_intern(struct report *report, const char *text);
const struct report_frame *report_intern_frame(struct report *report, const struct report_frame *frame);
/* Takes the contents of `frames`, which are pointers to interned frames. */
struct report_stack *report_stack_take(struct report *report, struct buffer *frames, bool cut);
bool report_stack_replace(struct report_stack *stack, struct buffer *frames);

/* As many as report_count says, which is 0 for a NULL report. */
struct report_record *report_records(const struct report *report, enum report_list list);
void report_record_sum(struct report_record *sum, const struct report_record *record);
struct report_record report_total(const struct report *report, enum report_list list);
/* report_finish without the naming of frames. */
void report_arrange(struct report *report, const struct report_filter *filter);

/* Whether the frame is a template or an inline function from the C++ library's headers. */
bool report_frame_is_cxx_library(const struct report_frame *frame);
/* Whether the frame is the user's own code rather than the system's. */
bool report_frame_is_own(const struct report_frame *frame);
bool report_frame_is_main(const struct report_frame *frame);
/* The frame to look at first: the innermost of the user's own, with a line if any has one. May be NULL. */
const struct report_frame *report_own_frame(const struct report_stack *stack);
/* The depth without the C runtime's frames outside main or a thread's function. */
size_t report_depth_to_entry(const struct report_stack *stack);
/* Whether the stack was cut before it reached main. */
bool report_misses_entry(const struct report_stack *stack);
bool report_module_is_runtime(const char *module);

#endif
