/* history.h - what a dead block remembers, for the report of a second free.
 *
 * A small block keeps it in its own first 16 bytes, under a check word, so the record outlives its span and costs no
 * memory. A large block's pages may go back to the kernel, so the last few are kept in a ring. */
#ifndef CHECK_HISTORY_H
#define CHECK_HISTORY_H

#include "os/base.h"

struct history {
    uint32_t allocated, freed; /* origins */
    size_t size;
};

INLINE uint64_t history_check(const void *start, uint64_t origins)
{
    return (origins ^ (uintptr_t)start) * 0x5bd1e995 & ~low_bits(16);
}

/* `size` is under 65536. */
INLINE void history_write(void *start, uint32_t allocated, uint32_t freed, size_t size)
{
    uint64_t origins = ~((uint64_t)freed << 32 | allocated); /* so that it does not look like a pointer */
    ((uint64_t *)start)[0] = origins;
    ((uint64_t *)start)[1] = history_check(start, origins) + size;
}

void history_write_large(const void *start, struct history history);
/* False when nothing is known, or the program has overwritten it. */
bool history_read(const void *start, struct history *history);

#endif
