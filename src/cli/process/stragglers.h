/* stragglers.h - the processes that are still there when a launched program has ended.
 *
 * They are found in /proc. Adopting them, as a subreaper does, would break programs that wait for a parent of 1. */
#ifndef CLI_STRAGGLERS_H
#define CLI_STRAGGLERS_H

#include "cli/read/gather.h"
#include "cli/read/load.h"

/* Gives them a moment to start and to end, and returns whether any may be left. `loader` reads the inbox into
 * `gathering`. */
bool stragglers_await(const struct gathering *gathering, struct loader *loader);
/* Accounts for the rest: by a live report, or else as unchecked. */
void stragglers_settle(struct gathering *gathering, struct loader *loader);

#endif
