/* filter.h - applying a filter. report.h has the calls that build one. */
#ifndef REPORT_FILTER_H
#define REPORT_FILTER_H

#include "report/model.h"

/* `verdicts` starts empty and remembers frames between calls, which must all be for one report. */
bool filter_accepts(const struct report_filter *filter, const char *program, const struct report_stack *stack,
                    struct table *verdicts);

#endif
