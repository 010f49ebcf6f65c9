/* capture.h - the caller's origin, in a few nanoseconds.
 *
 * An unwind is a pure function of the stack words that it reads, and a site says which those were last time. Their hash
 * is usually the one that the site saw last; if not, a hit among the known hashes is the origin. A miss walks. */
#ifndef STACK_CAPTURE_H
#define STACK_CAPTURE_H

#include "stack/origin.h"
#include "stack/site.h"

struct capture_state {
    /* Part of every hash: stands for `context` and for how often modules were unloaded, which retires all hashes. */
    alignas(CACHE_LINE) uint64_t salt;
    uint32_t context; /* the origin that has no stack and today's labels */
    size_t depth[2];  /* by kind */
};

extern HIDDEN struct capture_state capture_state;

void capture_start(size_t allocation_depth, size_t free_depth);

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

/* The first step of a guess, for entry points that must stay free of a frame. It handles only sites on the thread's own
 * stack that have no tail. */
INLINE bool capture_hash(const uintptr_t *slot, enum capture_kind kind, struct site **site, uint64_t *hash)
{
    *site = site_home(*slot, (uintptr_t)slot);
    if (unlikely((*site)->key != (uintptr_t)slot + kind))
        return false;
    *hash = site_hash_own(*site, slot, LOAD(capture_state.salt), kind == CAPTURE_ALLOCATION && (*site)->uses_all);
    return true;
}

/* The second, for a hash that is not the site's last. */
INLINE bool capture_look_up(struct site *site, uint64_t hash, uint32_t *origin)
{
    if (unlikely(!known_find(hash + site->seed, origin)))
        return false;
    site->last_hash = hash;
    site->last_origin = *origin;
    return true;
}

INLINE bool capture_recall(struct site *site, uint64_t hash, uint32_t *origin)
{
    *origin = site->last_origin;
    return likely(hash == site->last_hash) || capture_look_up(site, hash, origin);
}

INLINE bool capture_guess(const uintptr_t *slot, enum capture_kind kind, uint32_t *origin)
{
    struct site *site;
    uint64_t hash;
    return capture_hash(slot, kind, &site, &hash) && capture_recall(site, hash, origin);
}

/* The same for a site that has a tail, as most have in code that keeps frame pointers. */
INLINE bool capture_guess_by_tail(struct site *home, struct caller caller, enum capture_kind kind, uint32_t *origin)
{
    uint64_t hash;
    return home->key == (uintptr_t)caller.slot + kind + SITE_HAS_TAIL &&
           site_hash(home, site_table.pool, caller, LOAD(capture_state.salt), GATES_NONE, &hash) &&
           capture_recall(home, hash, origin);
}

/* For when the guess has failed. */
uint32_t capture_search(struct caller caller, enum capture_kind kind);

/* An allocation's origin has today's labels; a free's has none. */
INLINE uint32_t capture(struct caller caller, enum capture_kind kind)
{
    uint32_t origin;
    return capture_guess(caller.slot, kind, &origin) ? origin : capture_search(caller, kind);
}

/* A plain stack of any depth, by walking. */
uint32_t capture_walk(struct caller caller, size_t depth);

#endif
