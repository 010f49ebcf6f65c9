/* capture.h - the caller's origin, in a few nanoseconds.
 *
 * An unwind is a pure function of the stack words that it reads. So each thread remembers, for a return address and
 * stack pointer, which words the last walk from there read: the site's shape. Hashing those words again takes no
 * branch on any frame. The hash is usually the one that the site saw last; if not, a hit in the shared table of known
 * hashes is the origin. A miss walks.
 *
 * Always: a site is used only by the thread that made it, and at the same stack pointer, so its reads are safe.
 *         Hashes are relative to the stack pointer, so they hold across threads and depths of recursion. */
#ifndef STACK_CAPTURE_H
#define STACK_CAPTURE_H

#include "os/cpu.h"
#include "stack/origin.h"

enum capture_kind { CAPTURE_ALLOCATION, CAPTURE_FREE };
/* With the return address itself, a site's own reads cover 8 frames, or 16. */
enum { READ_GROUP = 8, FIRST_READS = READ_GROUP - 1, SITE_READS = FIRST_READS + READ_GROUP, SITE_HAS_TAIL = 2 };

struct site {
    alignas(CACHE_LINE) uintptr_t key; /* stack pointer + kind, + SITE_HAS_TAIL */
    uint64_t last_hash;
    uint64_t seed; /* names the shape, and cancels the stack pointer out of stack addresses */
    uint32_t last_origin;
    uint16_t reads[SITE_READS]; /* distances in words; padding is 0 */
    bool uses_all;              /* of its own reads, and not only the first */
    uint8_t tail_groups;        /* of further reads */
    bool uses_fp : 1;           /* a frame hangs on the caller's frame pointer; this counts as a tail too */
    uint32_t tail : 31;         /* where in the pool those reads are */
};

/* One thread's sites. It may pass to a later thread that has the same stack. */
struct site_table {
    struct site *sites;
    size_t mask; /* of a byte offset */
    uint16_t *pool;
    size_t pool_used, additions, rivalries;
};

/* `check` is the hash plus the origin, so an entry torn by a race matches nothing. */
struct known_stack {
    uint64_t check, origin;
};

struct capture_state {
    alignas(CACHE_LINE) struct known_stack *known;
    size_t known_mask; /* of the byte offset of a pair */
    /* Part of every hash: stands for `context` and for how often modules were unloaded, which retires all hashes. */
    uint64_t salt;
    uint32_t context; /* the origin that has no stack and today's labels */
    size_t depth[2];  /* by kind */
};

extern HIDDEN struct capture_state capture_state;
extern HIDDEN __thread struct site_table capture_sites;

void capture_start(size_t allocation_depth, size_t free_depth);
/* Lets this thread keep sites. `home` starts as all zeros, and always says what memory they use. */
void capture_attach(struct site_table *home);
void capture_detach(void);
void capture_free_table(const struct site_table *table);

/* The labels that new blocks get. */
INLINE uint32_t capture_context(void)
{
    return LOAD_ACQUIRE(capture_state.context); /* pairs with set_context: the origin's record is whole */
}

void capture_set_labels(struct labels labels);
/* How many times modules have been unloaded or loaded; it only grows. */
unsigned capture_loader_activity(void);
/* To be called for each allocation by the loader that is not captured. */
void capture_note_loader(void);

/* Short enough to be immediate operands. */
enum { LANE_A = 0x5851f42d, LANE_B = 0x7feb352d };
#define WIDE_FACTOR 0xe7037ed1a0b428db

struct lanes {
    uint64_t a, b;
};

INLINE struct lanes lanes_add(struct lanes lanes, const uintptr_t *words, const uint16_t *reads, size_t count)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        /* The lanes take turns. */
        lanes = (struct lanes){lanes.b, (lanes.a + words[reads[i]]) * (i % 2 == count % 2 ? LANE_A : LANE_B)};
        __asm__("" : "+r"(lanes.b)); /* or the compiler loads every word first, and spills */
    }
    return lanes;
}

/* Over the site's own reads. Linear in each word, so that a seed can cancel the stack pointer. */
INLINE struct lanes site_lanes(const struct site *site, const uintptr_t *words, uint64_t salt)
{
    struct lanes lanes = lanes_add((struct lanes){salt, words[0] * LANE_A}, words, site->reads, FIRST_READS);
    return site->uses_all ? lanes_add(lanes, words, site->reads + FIRST_READS, READ_GROUP) : lanes;
}

INLINE struct site *site_home(const uintptr_t *slot)
{
    size_t offset = (*slot + 8 * (uintptr_t)slot) * LANE_A >> 18 & capture_sites.mask;
    return (struct site *)((char *)capture_sites.sites + offset);
}

INLINE size_t known_spread(uint64_t hash)
{
    return hash * WIDE_FACTOR >> 40;
}

INLINE struct known_stack *known_pair(uint64_t hash)
{
    /* Acquire pairs with the table's growth: it is at least this long. */
    size_t offset = known_spread(hash) & LOAD_ACQUIRE(capture_state.known_mask);
    return (struct known_stack *)((char *)LOAD(capture_state.known) + offset);
}

INLINE bool known_in_pair(const struct known_stack *pair, uint64_t hash, uint32_t *origin)
{
    pair += LOAD(pair->check) - LOAD(pair->origin) != hash;
    uint64_t found = LOAD_ACQUIRE(pair->origin);
    *origin = (uint32_t)found;
    return LOAD(pair->check) - found == hash;
}

/* For a hash that is not the site's last. */
INLINE bool site_looks_up(struct site *site, uint64_t hash, uint32_t *origin)
{
    if (unlikely(!known_in_pair(known_pair(hash + site->seed), hash + site->seed, origin)))
        return false;
    site->last_hash = hash;
    site->last_origin = *origin;
    return true;
}

INLINE bool site_knows(struct site *site, uint64_t hash, uint32_t *origin)
{
    *origin = site->last_origin;
    return likely(hash == site->last_hash) || site_looks_up(site, hash, origin);
}

/* The first step of a guess, for entry points that must stay free of a frame. It handles only sites with no tail. */
INLINE bool site_guess(const uintptr_t *slot, enum capture_kind kind, struct site **site, uint64_t *hash)
{
    *site = site_home(slot);
    if (unlikely((*site)->key != (uintptr_t)slot + kind))
        return false;
    struct lanes lanes = site_lanes(*site, slot, LOAD(capture_state.salt));
    *hash = lanes.a + lanes.b;
    return true;
}

INLINE uint64_t site_hash(const struct site *site, const uint16_t *pool, struct caller caller, uint64_t salt)
{
    struct lanes lanes = site_lanes(site, caller.slot, salt);
    if (site->key & SITE_HAS_TAIL) {
        for (size_t group = 0; group < site->tail_groups; group++)
            lanes = lanes_add(lanes, caller.slot, pool + site->tail + group * READ_GROUP, READ_GROUP);
        lanes.a += site->uses_fp ? caller.frame_pointer * WIDE_FACTOR : 0;
    }
    return lanes.a + lanes.b;
}

INLINE bool site_is_for(const struct site *site, struct caller caller, enum capture_kind kind)
{
    return (site->key & ~(uintptr_t)SITE_HAS_TAIL) == (uintptr_t)caller.slot + kind;
}

INLINE bool capture_guess(struct caller caller, enum capture_kind kind, uint32_t *origin)
{
    struct site *site = site_home(caller.slot);
    return likely(site_is_for(site, caller, kind)) &&
           site_knows(site, site_hash(site, capture_sites.pool, caller, LOAD(capture_state.salt)), origin);
}

/* For when the guess has failed. */
uint32_t capture_search(struct caller caller, enum capture_kind kind);

/* An allocation's origin has today's labels; a free's has none. */
INLINE uint32_t capture(struct caller caller, enum capture_kind kind)
{
    uint32_t origin;
    return capture_guess(caller, kind, &origin) ? origin : capture_search(caller, kind);
}

/* A plain stack of any depth, by walking. */
uint32_t capture_walk(struct caller caller, size_t depth);

#endif
