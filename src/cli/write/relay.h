/* relay.h - under `phase run`, sends a report where PHASE_REPORT and PHASE_FORMAT would have. */
#ifndef CLI_RELAY_H
#define CLI_RELAY_H

#include "report/model.h"
#include "shim/options.h"

/* Text for standard error is left to the caller. After a failure, `options` asks for just that. */
void relay_report(struct options *options, size_t top, const struct report *report);

#endif
