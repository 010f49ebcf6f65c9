/* capture.h - the caller's origin, in a few nanoseconds.
 *
 * An unwind is a pure function of the stack words that it reads. So each thread remembers, for a return address and
 * stack pointer, which words the last walk from there read: the site's shape. Hashing those words again takes no
 * branch on any frame, and a hit in the shared table of known hashes is the origin. A miss walks.
 *
 * Always: a site is used only by the thread that made it, and at the same stack pointer, so its reads are safe.
 *         Hashes are relative to the stack pointer, so they hold across threads and depths of recursion. */
#ifndef STACK_CAPTURE_H
#define STACK_CAPTURE_H

#include "os/cpu.h"
#include "stack/origin.h"

enum capture_kind { CAPTURE_ALLOCATION, CAPTURE_FREE };
enum { SITE_READS = 15, FREE_SITE_READS = 7, READ_GROUP = 8 };

struct site {
    alignas(CACHE_LINE) uintptr_t key; /* stack pointer + kind */
    uint64_t seed;                     /* names the shape, and cancels the stack pointer out of stack addresses */
    uint64_t fp_factor;                /* 0 unless a frame hangs on the caller's frame pointer */
    const uint16_t *more;              /* further reads, in groups */
    uint16_t reads[SITE_READS];        /* distances in words; padding is 0 */
    uint16_t more_groups;
};

/* One thread's sites. It may pass to a later thread that has the same stack. */
struct site_table {
    struct site *sites;
    size_t mask; /* of a byte offset */
    uint16_t *pool;
    size_t pool_used, additions;
};

/* `check` is the hash plus the origin, so an entry torn by a race matches nothing. */
struct known_stack {
    uint64_t check, origin;
};

struct capture_state {
    alignas(CACHE_LINE) struct known_stack *known;
    size_t known_mask; /* of the byte offset of a pair */
    /* Part of every hash. The low half is the origin that has no stack and today's labels; the high half counts
     * unloaded modules, whose hashes it retires. */
    uint64_t context;
    size_t depth[2]; /* by kind */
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
    return (uint32_t)LOAD(capture_state.context);
}

void capture_set_labels(struct labels labels);
/* How many times modules have been unloaded or loaded; it only grows. */
unsigned capture_loader_activity(void);
/* To be called for each allocation by the loader that is not captured. */
void capture_note_loader(void);

#define LANE_A 0x9e3779b97f4a7c15
#define LANE_B 0xd6e8feb86659fd93
#define FP_FACTOR 0xe7037ed1a0b428db
#define CONTEXT_FACTOR 0x8ebc6af09c88c6e3

/* Linear in each word, so that a site's seed can cancel the stack pointer. */
INLINE uint64_t site_hash_words(const struct site *site, const uintptr_t *words, enum capture_kind kind)
{
    const uint16_t *read = site->reads;
    uint64_t a = words[0] * LANE_A, b = words[read[0]] * LANE_B;
    a = (a + words[read[1]]) * LANE_A, b = (b + words[read[2]]) * LANE_B;
    a = (a + words[read[3]]) * LANE_A, b = (b + words[read[4]]) * LANE_B;
    a = (a + words[read[5]]) * LANE_A, b = (b + words[read[6]]) * LANE_B;
    if (kind == CAPTURE_ALLOCATION) {
        a = (a + words[read[7]]) * LANE_A, b = (b + words[read[8]]) * LANE_B;
        a = (a + words[read[9]]) * LANE_A, b = (b + words[read[10]]) * LANE_B;
        a = (a + words[read[11]]) * LANE_A, b = (b + words[read[12]]) * LANE_B;
        a = (a + words[read[13]]) * LANE_A, b = (b + words[read[14]]) * LANE_B;
    }
    if (unlikely(site->more_groups)) {
        read = site->more;
        for (const uint16_t *end = read + (size_t)site->more_groups * READ_GROUP; read < end; read += READ_GROUP) {
            a = (a + words[read[0]]) * LANE_A, b = (b + words[read[1]]) * LANE_B;
            a = (a + words[read[2]]) * LANE_A, b = (b + words[read[3]]) * LANE_B;
            a = (a + words[read[4]]) * LANE_A, b = (b + words[read[5]]) * LANE_B;
            a = (a + words[read[6]]) * LANE_A, b = (b + words[read[7]]) * LANE_B;
        }
    }
    return a + b;
}

INLINE uint64_t site_hash(const struct site *site, struct caller caller, enum capture_kind kind, uint64_t context)
{
    return site_hash_words(site, caller.slot, kind) + site->seed + site->fp_factor * caller.frame_pointer +
           context * CONTEXT_FACTOR;
}

INLINE struct site *site_home(struct caller caller)
{
    size_t offset = (*caller.slot + ((uintptr_t)caller.slot << 9)) * LANE_A >> 32 & capture_sites.mask;
    return (struct site *)((char *)capture_sites.sites + offset);
}

INLINE struct known_stack *known_pair(uint64_t hash)
{
    /* Acquire pairs with the table's growth: it is at least this long. */
    size_t offset = hash >> 40 & LOAD_ACQUIRE(capture_state.known_mask);
    return (struct known_stack *)((char *)LOAD(capture_state.known) + offset);
}

INLINE bool known_in_pair(const struct known_stack *pair, uint64_t hash, uint32_t *origin)
{
    pair += LOAD(pair->check) - LOAD(pair->origin) != hash;
    uint64_t found = LOAD_ACQUIRE(pair->origin);
    *origin = (uint32_t)found;
    return LOAD(pair->check) - found == hash;
}

INLINE bool capture_guess(struct caller caller, enum capture_kind kind, uint32_t *origin)
{
    const struct site *site = site_home(caller);
    if (unlikely(site->key != (uintptr_t)caller.slot + kind))
        return false;
    uint64_t hash = site_hash(site, caller, kind, LOAD(capture_state.context));
    return likely(known_in_pair(known_pair(hash), hash, origin));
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
