/* baseline.h - compares a report with an earlier one, from another run or another build. */
#ifndef CLI_BASELINE_H
#define CLI_BASELINE_H

#include "report/model.h"

struct comparison {
    struct report *fresh; /* leaks that the baseline does not have */
    struct report *grown; /* known leaks, and any survivors, that have more bytes or blocks than they had */
    size_t gone;          /* the baseline's leaks that are no more */
};

/* Either report may be NULL, which is an empty one. Each record of the result has its growth filled in. */
struct comparison baseline_compare(const struct report *baseline, const struct report *report);
void baseline_free(struct comparison *comparison);

#endif
