/* inject.h - allocations that fail on purpose, the same ones on every run of the same program. */
#ifndef CHECK_INJECT_H
#define CHECK_INJECT_H

#include "os/cpu.h"

struct injection {
    uint64_t first, last; /* the allocations that may fail, counted from 1; 0 for none */
    uint64_t per_million; /* how many of them do */
    uint64_t seed;
    bool by_stack; /* count only the first allocation from each stack */
};

extern HIDDEN struct injection injection;

/* Counts one allocation. If it must fail, reports that and returns true. */
bool inject_failure(size_t size, uint32_t origin, struct caller caller);

#endif
