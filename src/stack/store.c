#include "stack/store.h"

#include "os/lock.h"
#include "os/region.h"

#define CHUNK_UNITS ((size_t)1 << STORE_CHUNK_SHIFT)

char *store_chunks[STORE_CHUNKS];
uint64_t index_vacant[2];
static size_t next_id = 1;

static uint32_t add(size_t size)
{
    size_t units = align_up(size, STORE_UNIT) / STORE_UNIT, id = next_id;
    if (id % CHUNK_UNITS + units > CHUNK_UNITS)
        id = align_up(id, CHUNK_UNITS);
    size_t chunk = id / CHUNK_UNITS;
    if (chunk == STORE_CHUNKS)
        return 0;
    if (!store_chunks[chunk] && !(store_chunks[chunk] = region_map(CHUNK_UNITS * STORE_UNIT, PAGE)))
        return 0;
    /* Past the first chunk, stacks are pouring in: one call is cheaper than a fault for each page. */
    enum { BATCH_UNITS = 64 * KIB / STORE_UNIT };
    if (chunk && (id + units - 1) / BATCH_UNITS != (next_id - 1) / BATCH_UNITS)
        region_touch(store_at((uint32_t)align_down(id + units - 1, BATCH_UNITS)), (size_t)BATCH_UNITS * STORE_UNIT);
    STORE(next_id, id + units);
    return (uint32_t)id;
}

uint32_t store_add(size_t size)
{
    lock_take(LOCK_STORE);
    uint32_t id = add(size);
    lock_drop(LOCK_STORE);
    return id;
}

size_t store_used(void)
{
    return LOAD(next_id) * STORE_UNIT;
}

bool index_make_room(struct index *index, size_t words, size_t (*home)(uint64_t first_word))
{
    size_t length = index->mask ? index->mask + 1 : 0, entry_size = words * sizeof(uint64_t);
    if (index->count < length / 8 * index->eighths)
        return true;
    size_t grown = length ? length * (length * entry_size < 256 * KIB ? 4 : 2) : PAGE / entry_size;
    uint64_t *old = index->entries, *entries = region_map_table(grown * entry_size);
    if (!entries)
        return index->count + 1 < length;

    for (const uint64_t *entry = old; length && entry < old + length * words; entry += words) {
        if (!*entry)
            continue;
        size_t at = home(*entry) & (grown - 1);
        while (entries[at * words])
            at = (at + 1) & (grown - 1);
        for (size_t word = 0; word < words; word++)
            entries[at * words + word] = entry[word];
    }
    STORE_RELEASE(index->entries, entries);
    STORE_RELEASE(index->mask, grown - 1);
    if (length)
        region_purge(old, length * entry_size);
    return true;
}
