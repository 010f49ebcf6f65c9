/* gather.h - many processes' reports as one.
 *
 * Always: a process counts once, by its last check: its exit report, or else its last live report. One that started
 *         and left neither becomes an `unchecked` event, so that a killed process never looks clean. */
#ifndef CLI_GATHER_H
#define CLI_GATHER_H

#include "report/symbolize.h"

#define GATHER_RAN_UNCHECKED "ran a program that is static, is setuid or lacks LD_PRELOAD"

struct gathering {                      /* empty when zeroed */
    const struct report_filter *filter; /* these two are the caller's, and may be NULL */
    struct debug_files *debug_files;
    struct report *merged; /* NULL while no process has been checked */
    struct buffer events;  /* of struct report *: faults, notices and unchecked processes */
    size_t checked, leaky, unchecked, faults;
    struct table processes;      /* by pid */
    struct table leaky_programs; /* as keys */
};

/* Takes the report. Its first argument is a gathering, so that it can be a loader's `take`. */
void gather_report(void *gathering, struct report *report);
/* Returns false if the file had problems. */
bool gather_file(struct gathering *gathering, const char *path);
/* Whether the process has reported at all. */
bool gather_knows(const struct gathering *gathering, int pid);
/* Whether it has reported its start and not its end. */
bool gather_is_running(const struct gathering *gathering, int pid);
/* If `pid` has had no exit check, `reason` says why. */
void gather_end_process(struct gathering *gathering, int pid, const char *reason);
void gather_finish(struct gathering *gathering);
bool gather_found_bugs(const struct gathering *gathering);
void gather_free(struct gathering *gathering);

static inline size_t gather_event_count(const struct gathering *gathering)
{
    return BUFFER_COUNT(&gathering->events, struct report *);
}

static inline const struct report *gather_event(const struct gathering *gathering, size_t index)
{
    return BUFFER_ITEMS(&gathering->events, struct report *)[index];
}

#endif
