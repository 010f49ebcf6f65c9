/* store.h - append-only memory for frames and origins, addressed by 32-bit ids. Id 0 is never given out.
 *
 * Readers take no lock: a record is complete before its id is published, and never moves. */
#ifndef STACK_STORE_H
#define STACK_STORE_H

#include "os/base.h"

enum { STORE_UNIT = 4, STORE_CHUNK_SHIFT = 17, STORE_CHUNKS = 4096 };
#define STORE_MAX ((size_t)STORE_CHUNKS * STORE_UNIT << STORE_CHUNK_SHIFT)

extern HIDDEN char *store_chunks[STORE_CHUNKS];

INLINE void *store_at(uint32_t id)
{
    return store_chunks[id >> STORE_CHUNK_SHIFT] + (id & low_bits(STORE_CHUNK_SHIFT)) * STORE_UNIT;
}

/* Zeroed memory, or 0 when the store is full. */
uint32_t store_add(size_t size);
size_t store_used(void);

/* An index over the store, in open addressing. It grows by moving; a reader of an old copy sees only vacant entries,
 * and asks again under the lock. */
struct index {
    void *entries;
    size_t mask, count;
    size_t eighths; /* how full it may get */
};

/* An index starts with these entries, and a mask of 0. */
extern HIDDEN uint64_t index_vacant[2];

INLINE const void *index_entries(const struct index *index, size_t *mask)
{
    /* Acquire pairs with index_make_room: the table is at least this long. */
    *mask = LOAD_ACQUIRE(index->mask);
    return LOAD_ACQUIRE(index->entries);
}

/* Under its owner's lock: grows the index if one more entry would crowd it. Entries are `words` long; a vacant one
 * starts with 0, and `home` maps a first word to its place. False when there is no room. */
bool index_make_room(struct index *index, size_t words, size_t (*home)(uint64_t first_word));

#endif
