/* site.h - each thread's memory of where a walk read, so that the same words can be hashed again with no walk.
 *
 * A site is a return address at a stack pointer, with the shape of one walk from there. Hashing by it takes no branch
 * on any frame, and hashes are relative to the stack pointer, so they hold across threads and depths of recursion.
 *
 * Always: a site's reads cannot fault. On a thread's own stack it is used only at the same stack pointer.
 *         On any other, whose end is unknown, it is used at the same place in a page, and enters the next page only
 *         through a gate: the hash so far must be known, which proves that a frame reaches there. */
#ifndef STACK_SITE_H
#define STACK_SITE_H

#include "stack/known.h"
#include "stack/walk.h"

enum capture_kind { CAPTURE_ALLOCATION, CAPTURE_FREE };
/* With the return address itself, a site's own reads cover 8 frames, or 16. */
enum { READ_GROUP = 8, FIRST_READS = READ_GROUP - 1, SITE_READS = FIRST_READS + READ_GROUP };
enum { SITE_HAS_TAIL = 2, SITE_WAYS = 4, TAIL_GROUPS_MAX = 48 };

/* Reads past a site's own. Padding repeats the first. */
struct read_group {
    uint16_t reads[READ_GROUP];
    bool stack_addresses; /* rather than return addresses */
    bool gated;
};

struct site {
    alignas(CACHE_LINE) uintptr_t key; /* site_place + kind, + SITE_HAS_TAIL unless capture_hash can use it */
    uint64_t last_hash;
    uint64_t seed; /* names the shape; a hash is known with this added */
    uint32_t last_origin;
    uint16_t reads[SITE_READS]; /* of return addresses, as distances in words; padding is 0 */
    bool uses_all;              /* of those, and not only the first */
    uint8_t tail_groups;
    bool uses_fp;  /* a frame hangs on the caller's frame pointer */
    uint16_t tail; /* where in the pool its groups are */
};

/* One thread's sites: a cache that grows with misses. It may pass to a later thread that has the same stack. */
struct site_table {
    struct site *sites;
    size_t mask; /* of a byte offset */
    struct read_group *pool;
    size_t pool_used, additions, rivalries;
};

extern HIDDEN __thread struct site_table site_table;

/* Lets this thread keep sites. `home` starts as all zeros, and always says what memory they use. */
void sites_attach(struct site_table *home);
void sites_detach(void);
void sites_free(const struct site_table *table);

/* What stands for the stack pointer in a key. Coroutines share their sites. */
INLINE uintptr_t site_place(const uintptr_t *slot)
{
    return likely(range_holds(walk_own_stack, (uintptr_t)slot)) ? (uintptr_t)slot : PAGE + (uintptr_t)slot % PAGE;
}

/* Odd, unrelated, and short enough to be immediate operands. */
enum { MIX_A = 0x5851f42d, MIX_B = 0x7feb352d, MIX_C = 0x6b43a9b5, MIX_HALVES = 0x45d9f3b1, MIX_GROUPS = 0x2c1b3c6d };
enum { MIX_FRAME_POINTER = 0x68e31da5 };

INLINE struct site *site_home(uintptr_t address, uintptr_t place)
{
    size_t offset = (address + 8 * place) * MIX_A >> 18 & site_table.mask;
    return (struct site *)((char *)site_table.sites + offset);
}

/* Sites near a home hold the shapes that it has evicted. */
INLINE struct site *site_way(const struct site *home, size_t way)
{
    return &site_table.sites[(size_t)(home - site_table.sites) ^ way];
}

INLINE bool site_has_key(const struct site *site, uintptr_t key)
{
    return (site->key & ~(uintptr_t)SITE_HAS_TAIL) == key;
}

/* Fixes the order of a sum, or the compiler loads every word first, and spills. */
INLINE uint64_t in_turn(uint64_t value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

INLINE uint64_t add_four(uint64_t sum, uintptr_t first, const uintptr_t *words, const uint16_t *reads)
{
    sum = in_turn(sum + first * MIX_A);
    sum = in_turn(sum + words[reads[0]]);
    sum = in_turn(sum + words[reads[1]] * MIX_B);
    return in_turn(sum + words[reads[2]] * MIX_C);
}

/* Linear in each word. Few of its products wait for one another, since the program waits for them all. */
INLINE uint64_t hash_eight(uint64_t salt, uintptr_t first, const uintptr_t *words, const uint16_t *reads)
{
    uint64_t inner = in_turn(add_four(salt, first, words, reads) * MIX_HALVES);
    return add_four(inner, words[reads[3]], words, reads + 4);
}

INLINE uint64_t hash_group(uint64_t hash, const uintptr_t *words, const uint16_t *reads)
{
    hash = in_turn(hash * MIX_GROUPS);
    return hash + hash_eight(0, words[reads[0]], words, reads + 1);
}

INLINE uint64_t site_hash_own(const struct site *site, const uintptr_t *words, uint64_t salt, bool all)
{
    uint64_t hash = hash_eight(salt, words[0], words, site->reads);
    return likely(all) ? hash_group(hash, words, site->reads + FIRST_READS) : hash;
}

/* What a hash does at a gate: there is none; stop unless it is known; or, just after a walk, make it known. */
enum at_gates { GATES_NONE, GATES_CHECK, GATES_OPEN };

/* False when a gate is shut. */
INLINE bool site_hash(const struct site *site, const struct read_group *pool, struct caller caller, uint64_t salt,
                      enum at_gates at_gates, uint64_t *result)
{
    const uint64_t weight = ((uint64_t)MIX_A + 1 + MIX_B + MIX_C) * (MIX_HALVES + 1); /* of a whole group */
    uintptr_t sp = (uintptr_t)caller.slot;
    uint64_t hash = site_hash_own(site, caller.slot, salt, site->uses_all);
    hash += site->uses_fp ? (caller.frame_pointer - sp) * MIX_FRAME_POINTER : 0;
    for (size_t i = site->tail, end = i + site->tail_groups; i < end; i++) {
        uint32_t unused;
        if (at_gates != GATES_NONE && pool[i].gated && !known_find(hash + site->seed, &unused)) {
            if (at_gates == GATES_CHECK)
                return false;
            known_add(hash + site->seed, 1);
        }
        hash = hash_group(hash, caller.slot, pool[i].reads) - (pool[i].stack_addresses ? sp * weight : 0);
    }
    *result = hash;
    return true;
}

/* A site that is not in the table yet. */
struct site_draft {
    struct site site;
    struct read_group *tail; /* with room for a group for each read, or TAIL_GROUPS_MAX */
};

/* False when this thread keeps no sites, or the walk cannot be repeated by one. */
bool site_describe(struct site_draft *draft, const struct walk *walk, const uintptr_t *slot, enum capture_kind kind);
void site_remember(struct site_draft *draft, uintptr_t address);
/* Makes a site the first that is tried, and returns its last origin. */
uint32_t site_promote(struct site *home, struct site *site);

#endif
