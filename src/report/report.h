/* report.h - the one model of a report, shared by the library and the `phase` command.
 *
 * Owner:   whoever called report_new. A report copies every string that it is given.
 * Context: never under a heap lock. Inside the library this code runs on a large private stack, where malloc gives
 *          libphase's own blocks. It must not touch the program's FILEs, locale, environment or signals.
 * Failure: when memory runs out, a report loses detail or rendering gives NULL; nothing here aborts. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum report_event {
    REPORT_START,     /* the process began, or was forked */
    REPORT_UNCHECKED, /* no check could be trusted; `message` says why */
    REPORT_NOTICE,    /* `message` tells the user something about libphase itself */
    REPORT_EXIT,
    REPORT_LIVE,
    /* The rest are faults: `message`, `address`, `size`, `phase` and up to three stacks. */
    REPORT_DOUBLE_FREE,
    REPORT_INVALID_FREE,
    REPORT_MISMATCHED_FREE,
    REPORT_OVERFLOW,
    REPORT_UNDERFLOW,
    REPORT_WRITE_AFTER_FREE,
    REPORT_USE_AFTER_FREE,
    REPORT_ESCAPE,
    REPORT_FORBIDDEN_ALLOCATION,
    REPORT_INJECTED_FAILURE,
    REPORT_MISUSE,
};

/* A return address, in a form that outlives the process. */
struct report_address {
    const char *module;   /* absolute path; NULL for code outside every module */
    const char *build_id; /* lower-case hex; NULL when the module has none */
    uint64_t offset;      /* the return address minus the module's load bias */
    bool unloaded;
};

struct report_stack; /* owned by its report */

enum report_list {
    REPORT_LEAKS,
    REPORT_SURVIVORS,
    REPORT_STACK_USAGE, /* PHASE_STATS: `blocks` and `bytes` count every allocation made */
    REPORT_PHASE_USAGE, /* the same by phase name, with no stack */
    REPORT_LISTS
};

struct report_record {
    uint64_t blocks, bytes;
    uint64_t indirect_blocks, indirect_bytes; /* leaks: the part held only by other lost blocks */
    int64_t grown_blocks, grown_bytes;        /* survivors: the change since the last report */
    uint64_t peak_bytes;                      /* usage */
    bool reachable;                           /* leaks, under PHASE_LEAKS=all: unfreed but not lost */
    const char *phase;                        /* NULL outside every phase */
    struct report_stack *stack;               /* NULL when stacks are off */
};

struct report_process {
    int pid;
    double time;         /* seconds since the epoch */
    const char *program; /* base name */
    const char *command; /* the arguments, joined by blanks */
    uint64_t live_blocks, live_bytes, resident_bytes;
};

struct report_fault {
    uint64_t address, size; /* both 0 when no block is involved */
    const char *phase;
    struct report_stack *stack, *freed, *allocated; /* NULL where unknown */
};

struct report;

struct report *report_new(enum report_event event, const struct report_process *process);
void report_free(struct report *report);

/* `addresses` are innermost first. `cut` says that the real stack goes on. */
struct report_stack *report_stack_new(struct report *report, const struct report_address *addresses, size_t count,
                                      bool cut);
void report_add(struct report *report, enum report_list list, const struct report_record *record);
void report_set_fault(struct report *report, const struct report_fault *fault);
/* What happened, such as "it is 32 bytes inside a live block". */
void report_set_message(struct report *report, const char *message);
/* Adds a line of advice, or a caveat, to the end of the report. */
void report_add_hint(struct report *report, const char *hint);

/* PHASE_SUPPRESS and PHASE_ONLY. */
struct report_filter;

struct report_filter *report_filter_new(void);
void report_filter_free(struct report_filter *filter);
/* These return false with one line in `error`, which names `source` or `path` and the bad line's number. */
bool report_filter_suppress_text(struct report_filter *filter, const char *text, const char *source, char *error,
                                 size_t error_size);
bool report_filter_suppress_file(struct report_filter *filter, const char *path, char *error, size_t error_size);
bool report_filter_only(struct report_filter *filter, const char *patterns);

/* Names the frames (loading libdw only if there are any), merges equal records, drops what `filter` rejects, and
 * sorts. `filter` may be NULL. */
void report_finish(struct report *report, const struct report_filter *filter);
size_t report_count(const struct report *report, enum report_list list);

/* Each returns the whole report in one buffer for the caller to free. Text is empty for REPORT_START. */
char *report_render_text(const struct report *report, bool colour, size_t *length);
char *report_render_json(const struct report *report, size_t *length);

#endif
