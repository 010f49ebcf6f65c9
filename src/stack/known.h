/* known.h - the hashes of stacks that some thread has walked, and their origins.
 *
 * It is a cache that all threads read and write with no lock: it starts small, grows with additions, and evicts once
 * it is at its limit. */
#ifndef STACK_KNOWN_H
#define STACK_KNOWN_H

#include "os/cpu.h"

/* `check` is the hash plus the origin, so an entry torn by a race matches nothing. */
struct known_stack {
    uint64_t check, origin;
};

struct known_table {
    alignas(CACHE_LINE) struct known_stack *entries;
    size_t mask; /* of the byte offset of a pair */
};

extern HIDDEN struct known_table known_table;

enum { KNOWN_PAIR_BYTES = 2 * sizeof(struct known_stack) };

INLINE size_t known_spread(uint64_t hash)
{
    return hash * 0xe7037ed1a0b428db >> 40;
}

INLINE struct known_stack *known_pair(uint64_t hash)
{
    /* Acquire pairs with the table's growth: it is at least this long. */
    size_t offset = known_spread(hash) & LOAD_ACQUIRE(known_table.mask);
    return (struct known_stack *)((char *)LOAD(known_table.entries) + offset);
}

/* The other pair in the same cache line. */
INLINE struct known_stack *known_overflow(const struct known_stack *pair)
{
    return (struct known_stack *)((uintptr_t)pair ^ KNOWN_PAIR_BYTES);
}

INLINE bool known_in_pair(const struct known_stack *pair, uint64_t hash, uint32_t *origin)
{
    pair += LOAD(pair->check) - LOAD(pair->origin) != hash;
    uint64_t found = LOAD_ACQUIRE(pair->origin); /* pairs with known_add: the origin's record is whole */
    *origin = (uint32_t)found;
    return LOAD(pair->check) - found == hash;
}

INLINE bool known_find(uint64_t hash, uint32_t *origin)
{
    const struct known_stack *pair = known_pair(hash);
    return likely(known_in_pair(pair, hash, origin)) || known_in_pair(known_overflow(pair), hash, origin);
}

/* `origin` is not 0. */
void known_add(uint64_t hash, uint32_t origin);

#endif
