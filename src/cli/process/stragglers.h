/* stragglers.h - the processes that are still there when the program of `phase run` has ended. */
#ifndef CLI_STRAGGLERS_H
#define CLI_STRAGGLERS_H

#include "cli/read/gather.h"
#include "cli/read/load.h"

/* Gives them a moment to end, and gets a live report from the rest. `loader` reads the inbox into `gathering`. */
void stragglers_settle(struct gathering *gathering, struct loader *loader);

#endif
