/* usage.h - PHASE_STATS: how much each stack and each phase name has allocated, and the most that it held at once. */
#ifndef CHECK_USAGE_H
#define CHECK_USAGE_H

#include "check/compose.h"

/* Under LOCK_METER. The origin's name is the phase. */
void usage_add(uint32_t origin, size_t size);
void usage_remove(uint32_t origin, size_t size);

void usage_report(struct draft *draft);

#endif
