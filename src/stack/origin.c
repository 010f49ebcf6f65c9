#include "stack/origin.h"

#include "os/lock.h"

/* Past this, new stacks keep only their innermost frames, which leaves room for labels to the end. */
#define SHORTEN_FROM (STORE_MAX / 4 * 3)
enum { SHORT_DEPTH = 4 };

/* An entry is 32 bits of hash above an id, so growing and most mismatches never read a record. */
static struct index interned = {.entries = index_vacant, .eighths = 6};
static bool ran_short;

static size_t home(uint64_t entry)
{
    return entry >> 32;
}

static bool matches(uint64_t entry, const struct stack_key *key)
{
    if (entry >> 32 != key->hash)
        return false;
    const struct origin *origin = origin_at((uint32_t)entry);
    return origin->depth == key->depth && origin->cut == key->cut && origin->labelled == key->labelled &&
           origin->wide == key->wide && memcmp(origin->units, key->units, key->count * sizeof *key->units) == 0;
}

/* The id, or 0 with `vacancy` set to where it belongs. */
static uint32_t find(const struct stack_key *key, uint64_t **vacancy)
{
    size_t mask;
    uint64_t *entries = (uint64_t *)index_entries(&interned, &mask);
    for (size_t at = key->hash & mask;; at = (at + 1) & mask) {
        uint64_t entry = LOAD_ACQUIRE(entries[at]);
        *vacancy = &entries[at];
        if (!entry || matches(entry, key))
            return (uint32_t)entry;
    }
}

static uint32_t add(const struct stack_key *key)
{
    uint64_t *vacancy;
    if (!index_make_room(&interned, 1, home))
        return 0;
    uint32_t id = find(key, &vacancy);
    if (id)
        return id;
    id = store_add(sizeof(struct origin) + key->count * sizeof *key->units);
    if (id) {
        struct origin *origin = origin_at(id);
        origin->depth = key->depth;
        origin->cut = key->cut;
        origin->labelled = key->labelled;
        origin->wide = key->wide;
        memcpy(origin->units, key->units, key->count * sizeof *key->units);
        interned.count++;
        STORE_RELEASE(*vacancy, (uint64_t)key->hash << 32 | id);
    }
    return id;
}

static void hash_key(struct stack_key *key)
{
    enum { UNITS_PER_WORD = sizeof(uint64_t) / sizeof *key->units };
    uint64_t hash = key->count, word;
    memset(&key->units[key->count], 0, sizeof word);
    for (size_t at = 0; at < key->count; at += UNITS_PER_WORD) {
        memcpy(&word, &key->units[at], sizeof word);
        hash += scramble(word + (at << 55));
    }
    key->hash = (uint32_t)(hash >> 16);
}

static uint32_t intern(const struct stack_key *key, bool may_add)
{
    uint64_t *vacancy;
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

void origin_prepare(struct stack_key *key, const uint32_t *frames, size_t depth, bool cut)
{
    uint32_t all_bits = 0;
    for (size_t i = 0; i < depth; i++) {
        key->units[i] = (uint16_t)frames[i];
        all_bits |= frames[i];
    }
    key->wide = all_bits > UINT16_MAX;
    if (key->wide)
        memcpy(key->units, frames, depth * sizeof *frames);
    key->count = depth << key->wide;
    key->depth = (uint8_t)depth;
    key->cut = cut;
    key->labelled = false;
    hash_key(key);
    size_t mask;
    const uint64_t *entries = index_entries(&interned, &mask);
    __builtin_prefetch(&entries[key->hash & mask]);
}

uint32_t origin_intern(struct stack_key *key)
{
    if (!key->depth)
        return 0;
    uint32_t id = intern(key, key->depth <= SHORT_DEPTH || store_used() < SHORTEN_FROM);
    if (id || key->depth <= SHORT_DEPTH)
        return id;
    key->depth = SHORT_DEPTH;
    key->count = (size_t)SHORT_DEPTH << key->wide;
    key->cut = true;
    hash_key(key);
    return intern(key, true);
}

uint32_t origin_of_frames(const uint32_t *frames, size_t depth, bool cut)
{
    DECLARE_STACK_KEY(key, depth);
    origin_prepare(&key, frames, depth, cut);
    return origin_intern(&key);
}

uint32_t origin_relabel(uint32_t id, struct labels labels)
{
    uint32_t words[2] = {origin_stack(id)};
    static_assert(sizeof labels == sizeof words[1], "labels fill one word");
    memcpy(&words[1], &labels, sizeof labels);
    if (!words[1])
        return words[0];
    DECLARE_STACK_KEY(key, COUNT_OF(words));
    memcpy(key.units, words, sizeof words);
    key.count = sizeof words / (sizeof *key.units);
    key.labelled = true;
    hash_key(&key);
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
