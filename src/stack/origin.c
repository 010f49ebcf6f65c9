#include "stack/origin.h"

#include "os/lock.h"

/* Past this, new stacks keep only their innermost frames, which leaves room for labels to the end. */
#define SHORTEN_FROM (STORE_MAX / 4 * 3)
enum { SHORT_DEPTH = 4 };

/* An entry is 32 bits of hash above an id, so growing and most mismatches never read a record. */
static struct index interned;
static bool ran_short;

struct key {
    uint8_t depth;
    bool cut, labelled;
    const uint32_t *words;
    size_t count;
    uint32_t hash;
};

static size_t home(uint64_t entry)
{
    return entry >> 32;
}

static bool matches(uint64_t entry, const struct key *key)
{
    if (entry >> 32 != key->hash)
        return false;
    const struct origin *origin = origin_at((uint32_t)entry);
    return origin->depth == key->depth && origin->cut == key->cut && origin->labelled == key->labelled &&
           memcmp(origin->words, key->words, key->count * sizeof *key->words) == 0;
}

/* The id, or 0 with `vacancy` set to where it belongs. */
static uint32_t find(const struct key *key, uint64_t **vacancy)
{
    size_t mask;
    uint64_t *entries = (uint64_t *)index_entries(&interned, &mask);
    for (size_t at = key->hash & mask; entries; at = (at + 1) & mask) {
        uint64_t entry = LOAD_ACQUIRE(entries[at]);
        *vacancy = &entries[at];
        if (!entry || matches(entry, key))
            return (uint32_t)entry;
    }
    return 0;
}

static uint32_t add(const struct key *key)
{
    uint64_t *vacancy = NULL;
    if (!index_make_room(&interned, 1, home))
        return 0;
    uint32_t id = find(key, &vacancy);
    if (id || !vacancy)
        return id;
    id = store_add(sizeof(struct origin) + key->count * sizeof *key->words);
    if (id) {
        struct origin *origin = origin_at(id);
        origin->depth = key->depth;
        origin->cut = key->cut;
        origin->labelled = key->labelled;
        memcpy(origin->words, key->words, key->count * sizeof *key->words);
        interned.count++;
        STORE_RELEASE(*vacancy, (uint64_t)key->hash << 32 | id);
    }
    return id;
}

static uint32_t intern(struct key *key, bool may_add)
{
    uint64_t hash = key->count, *vacancy;
    for (size_t i = 0; i < key->count; i += 2)
        hash += scramble((key->words[i] | (uint64_t)(i + 1 < key->count ? key->words[i + 1] : 0) << 32) + (i << 56));
    key->hash = (uint32_t)(hash >> 16);
    uint32_t id = find(key, &vacancy);
    if (!id && may_add) {
        lock_take(LOCK_STORE);
        id = add(key);
        lock_drop(LOCK_STORE);
    }
    if (!id)
        STORE(ran_short, true);
    return id;
}

uint32_t origin_of_frames(const uint32_t *frames, size_t depth, bool cut)
{
    if (!depth)
        return 0;
    struct key key = {.depth = (uint8_t)depth, .cut = cut, .words = frames, .count = depth};
    uint32_t id = intern(&key, depth <= SHORT_DEPTH || store_used() < SHORTEN_FROM);
    if (id || depth <= SHORT_DEPTH)
        return id;
    key.count = key.depth = SHORT_DEPTH;
    key.cut = true;
    return intern(&key, true);
}

uint32_t origin_relabel(uint32_t id, struct labels labels)
{
    uint32_t words[2] = {origin_stack(id)};
    static_assert(sizeof labels == sizeof words[1], "labels fill one word");
    memcpy(&words[1], &labels, sizeof labels);
    if (!words[1])
        return words[0];
    struct key key = {.labelled = true, .words = words, .count = 2};
    uint32_t labelled = intern(&key, true);
    return labelled ? labelled : id;
}

uint32_t origin_add_flags(uint32_t id, unsigned flags)
{
    struct labels labels = origin_labels(id);
    labels.flags |= flags;
    return origin_relabel(id, labels);
}

bool origins_ran_short(void)
{
    return LOAD(ran_short);
}
