#include "stack/known.h"

#include "os/lock.h"
#include "os/region.h"

enum { KNOWN_MIN = 256, KNOWN_MAX = 1 << 17 };

static alignas(PAGE) struct known_stack first_entries[KNOWN_MIN];
static size_t additions; /* since it last grew */

struct known_table known_table = {first_entries, sizeof first_entries - KNOWN_PAIR_BYTES};

static void put(struct known_stack *pair, uint64_t hash, uint64_t origin)
{
    struct known_stack *entry = &pair[known_spread(hash) & 1];
    if (LOAD(entry->origin)) {
        /* The newcomer is the likelier to be asked for, so whatever it displaces moves further out. */
        struct known_stack *spare = known_overflow(pair), *refuge = &pair[entry == pair];
        if (LOAD(refuge->origin))
            refuge = !LOAD(spare[0].origin) ? &spare[0] : !LOAD(spare[1].origin) ? &spare[1] : &spare[origin >> 2 & 1];
        STORE(refuge->check, LOAD(entry->check));
        STORE_RELEASE(refuge->origin, LOAD_ACQUIRE(entry->origin));
    }
    STORE(entry->check, hash + origin);
    STORE_RELEASE(entry->origin, origin);
}

static COLD void grow(size_t size)
{
    lock_take(LOCK_STACKS);
    struct known_stack *old = known_table.entries;
    size_t grown_size = min_size(4 * size, KNOWN_MAX * sizeof *old), mask = grown_size - KNOWN_PAIR_BYTES;
    char *grown = known_table.mask + KNOWN_PAIR_BYTES == size ? region_map_table(grown_size) : NULL;
    if (grown) {
        for (const struct known_stack *entry = old; entry < old + size / sizeof *old; entry++) {
            uint64_t origin = LOAD(entry->origin), hash = LOAD(entry->check) - origin;
            if (origin)
                put((struct known_stack *)(grown + (known_spread(hash) & mask)), hash, origin);
        }
        STORE_RELEASE(known_table.entries, (struct known_stack *)grown);
        STORE_RELEASE(known_table.mask, mask);
        region_purge(old, size); /* still mapped, for those who are reading it */
    }
    STORE(additions, 0);
    lock_drop(LOCK_STACKS);
}

void known_add(uint64_t hash, uint32_t origin)
{
    size_t size = LOAD(known_table.mask) + KNOWN_PAIR_BYTES, entries = size / sizeof(struct known_stack);
    if (entries < KNOWN_MAX) {
        STORE(additions, LOAD(additions) + 1);
        if (LOAD(additions) > entries / 4)
            grow(size);
    }
    put(known_pair(hash), hash, origin);
}
