#include "stack/capture.h"

#include "os/lock.h"
#include "os/region.h"
#include "stack/frame.h"
#include "stack/walk.h"

/* Both tables are caches: they start small, grow with misses, and evict once they are at their limit. */
enum { SITES_MIN = 32, SITES_MAX = 8192, SITE_WAYS = 4, POOL_READS_PER_SITE = 32, RIVALRIES_PER_SITE = 16 };
enum { KNOWN_MIN = 256, KNOWN_MAX = 1 << 17, PAIR_BYTES = 2 * sizeof(struct known_stack) };

#define EAGER_STORE (2 * MIB)

static struct site no_site;
static alignas(PAGE) struct known_stack first_known[KNOWN_MIN];
static size_t known_additions;
static unsigned loader_activity, unloads;
static __thread struct site_table *home_table;

struct capture_state capture_state = {.known = first_known, .known_mask = sizeof first_known - PAIR_BYTES};
__thread struct site_table capture_sites = {.sites = &no_site};

static uint64_t salt_for(uint32_t context)
{
    return scramble((uint64_t)LOAD(unloads) << 32 | context);
}

void capture_start(size_t allocation_depth, size_t free_depth)
{
    capture_state.salt = salt_for(0);
    capture_state.depth[CAPTURE_ALLOCATION] = allocation_depth;
    capture_state.depth[CAPTURE_FREE] = free_depth;
    modules_start();
    walk_start();
}

void capture_attach(struct site_table *home)
{
    if (home->sites)
        capture_sites = *home;
    home_table = home;
}

void capture_detach(void)
{
    capture_sites = (struct site_table){.sites = &no_site};
    home_table = NULL;
}

static size_t sites_in(const struct site_table *table)
{
    return table->mask ? table->mask / sizeof(struct site) + 1 : 0;
}

void capture_free_table(const struct site_table *table)
{
    if (!table->mask)
        return;
    meta_free(table->sites, sites_in(table) * sizeof *table->sites);
    meta_free(table->pool, sites_in(table) * POOL_READS_PER_SITE * sizeof *table->pool);
}

/* Under LOCK_STACKS. */
static void set_context(uint32_t context)
{
    STORE_RELEASE(capture_state.context, context);
    STORE(capture_state.salt, salt_for(context));
}

void capture_set_labels(struct labels labels)
{
    uint32_t context = origin_relabel(0, labels);
    lock_take(LOCK_STACKS);
    set_context(context);
    lock_drop(LOCK_STACKS);
}

/* The loader allocates before it maps a module, so this runs before new code can take the place of old. */
void capture_note_loader(void)
{
    lock_take(LOCK_STACKS);
    STORE(loader_activity, loader_activity + 1);
    if (frames_sweep()) {
        STORE(unloads, unloads + 1);
        set_context(capture_state.context);
    }
    lock_drop(LOCK_STACKS);
}

unsigned capture_loader_activity(void)
{
    return LOAD(loader_activity);
}

/* The other pair in the same cache line. */
static struct known_stack *overflow_pair(const struct known_stack *pair)
{
    return (struct known_stack *)((uintptr_t)pair ^ PAIR_BYTES);
}

static void known_put(struct known_stack *pair, uint64_t hash, uint64_t origin)
{
    struct known_stack *entry = &pair[known_spread(hash) & 1];
    if (LOAD(entry->origin)) {
        /* The newcomer is the likelier to be asked for, so whatever it displaces moves further out. */
        struct known_stack *spare = overflow_pair(pair), *refuge = &pair[entry == pair];
        if (LOAD(refuge->origin))
            refuge = !LOAD(spare[0].origin) ? &spare[0] : !LOAD(spare[1].origin) ? &spare[1] : &spare[origin >> 2 & 1];
        STORE(refuge->check, LOAD(entry->check));
        STORE_RELEASE(refuge->origin, LOAD_ACQUIRE(entry->origin));
    }
    STORE(entry->check, hash + origin);
    STORE_RELEASE(entry->origin, origin);
}

static COLD void known_grow(size_t size)
{
    lock_take(LOCK_STACKS);
    struct known_stack *old = capture_state.known;
    size_t grown_size = min_size(4 * size, KNOWN_MAX * sizeof *old), mask = grown_size - PAIR_BYTES;
    char *grown = capture_state.known_mask + PAIR_BYTES == size ? region_map_table(grown_size) : NULL;
    if (grown) {

        for (const struct known_stack *entry = old; entry < old + size / sizeof *old; entry++) {
            uint64_t origin = LOAD(entry->origin), hash = LOAD(entry->check) - origin;
            if (origin)
                known_put((struct known_stack *)(grown + (known_spread(hash) & mask)), hash, origin);
        }
        STORE_RELEASE(capture_state.known, (struct known_stack *)grown);
        STORE_RELEASE(capture_state.known_mask, mask);
        region_purge(old, size); /* still mapped, for those who are reading it */
    }
    STORE(known_additions, 0);
    lock_drop(LOCK_STACKS);
}

static void known_add(uint64_t hash, uint32_t origin)
{
    size_t size = LOAD(capture_state.known_mask) + PAIR_BYTES, entries = size / sizeof(struct known_stack);
    if (entries < KNOWN_MAX) {
        STORE(known_additions, LOAD(known_additions) + 1);
        if (LOAD(known_additions) > entries / 4)
            known_grow(size);
    }
    known_put(known_pair(hash), hash, origin);
}

static size_t site_count(void)
{
    return sites_in(&capture_sites);
}

static size_t pool_reads(void)
{
    return site_count() * POOL_READS_PER_SITE;
}

/* Starts again with an empty table, longer if it may be. */
static COLD void renew_sites(void)
{
    size_t count = site_count(), grown = count ? min_size(4 * count, SITES_MAX) : SITES_MIN;
    struct site *sites = meta_alloc(grown * sizeof *sites);
    if (!sites)
        return;
    capture_free_table(&capture_sites);
    *home_table = capture_sites = (struct site_table){.sites = sites, .mask = (grown - 1) * sizeof *sites};
}

/* Sites near a home slot hold the shapes that it has evicted. */
static struct site *site_way(const struct site *home, size_t way)
{
    return &capture_sites.sites[(size_t)(home - capture_sites.sites) ^ way];
}

/* Spreads the reads over a site and `tail`: as distances, or as 1 for a stack address and 0 for the rest. */
INLINE void lay_out(struct site *site, uint16_t *tail, const struct walk *walk, bool as_flags)
{
    size_t groups = walk->read_count / READ_GROUP;
    unsigned shift = as_flags ? floor_log2(READ_IS_STACK_ADDRESS) : 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < SITE_READS; i++)
        site->reads[i] = walk->reads[i] >> shift & (READ_IS_STACK_ADDRESS - 1);
    for (size_t i = SITE_READS; i < FIRST_READS + groups * READ_GROUP; i++)
        tail[i - SITE_READS] = walk->reads[i] >> shift & (READ_IS_STACK_ADDRESS - 1);
    site->uses_all = groups;
    site->tail_groups = (uint8_t)(max_size(groups, 1) - 1);
    site->key |= site->tail_groups || site->uses_fp ? SITE_HAS_TAIL : 0;
}

static uint64_t hash_of(const struct site *site, const uint16_t *pool, struct caller caller, uint64_t salt)
{
    return site_hash(site, pool, caller, salt);
}

static void describe_site(struct site *site, uint16_t *tail, const struct walk *walk, uintptr_t sp,
                          enum capture_kind kind)
{
    uint64_t shape = 2 * kind + walk->used_caller_fp;
    unsigned all_reads = 0;
    for (size_t i = 0; i < walk->read_count; i++) {
        shape = (shape + walk->reads[i] + 1) * WIDE_FACTOR;
        all_reads |= walk->reads[i];
    }
    *site = (struct site){.key = sp + kind, .seed = scramble(shape), .uses_fp = walk->used_caller_fp};
    if (all_reads & READ_IS_STACK_ADDRESS || site->uses_fp) {
        /* What the stack pointer adds to the hash: hash a stack that holds it in place of each stack address. */
        lay_out(site, tail, walk, true);
        site->seed -= hash_of(site, tail, (struct caller){(const uintptr_t[]){0, sp}, sp}, 0);
    }
    lay_out(site, tail, walk, false);
}

static bool pool_tail(struct site *site, const uint16_t *tail)
{
    size_t count = (size_t)site->tail_groups * READ_GROUP;
    if (capture_sites.pool_used + count > pool_reads())
        renew_sites();
    if (!capture_sites.pool)
        capture_sites.pool = meta_alloc(pool_reads() * sizeof *capture_sites.pool);
    if (!capture_sites.pool || capture_sites.pool_used + count > pool_reads())
        return false;
    site->tail = (uint32_t)capture_sites.pool_used;
    memcpy(capture_sites.pool + site->tail, tail, count * sizeof *tail);
    capture_sites.pool_used += count;
    return true;
}

static void promote(struct site *home, struct site *site)
{
    struct site displaced = *home;
    *home = *site;
    *site = displaced;
}

static void remember_site(struct site *site, const uint16_t *tail, struct caller caller)
{
    struct site *home = site_home(caller.slot);
    for (size_t way = 0; site_count() && way < SITE_WAYS; way++) {
        struct site *other = site_way(home, way);
        if (other->key == site->key && other->seed == site->seed) {
            other->last_hash = site->last_hash;
            other->last_origin = site->last_origin;
            promote(home, other);
            return;
        }
    }
    if (++capture_sites.additions > site_count() / 2 && site_count() < SITES_MAX)
        renew_sites();
    if (!site_count() || (site->tail_groups && !pool_tail(site, tail)))
        return;
    home = site_home(caller.slot);
    size_t way = 0;
    while (way < SITE_WAYS && site_way(home, way)->key)
        way++;
    struct site *vacancy = site_way(home, way < SITE_WAYS ? way : 1 + capture_sites.additions % (SITE_WAYS - 1));
    *vacancy = *home;
    *home = *site;
}

static NOINLINE uint32_t walk_and_remember(struct caller caller, enum capture_kind kind)
{
    uint32_t context = capture_context();
    uint64_t salt = salt_for(context);
    struct walk walk;
    walk_stack(&walk, caller, capture_state.depth[kind]);
    /* The loader's allocations are never remembered, so that each one gets here. */
    bool by_loader = kind == CAPTURE_ALLOCATION && walk.near_loader;
    if (by_loader)
        capture_note_loader();
    struct stack_key key;
    origin_prepare(&key, walk.frames, walk.depth, walk.cut);

    struct site site;
    uint16_t tail[READS_MAX + READ_GROUP];
    bool remembering = walk.repeatable && home_table && !by_loader;
    if (remembering) {
        describe_site(&site, tail, &walk, (uintptr_t)caller.slot, kind);
        site.last_hash = hash_of(&site, tail, caller, salt);
        __builtin_prefetch(known_pair(site.last_hash + site.seed));
    }
    size_t stored = store_used();
    uint32_t origin = origin_intern(&key);
    /* Most of a compiler's stacks never come again, so one earns its place among the known by coming twice. */
    bool first_time = store_used() != stored && stored > EAGER_STORE;
    if (kind == CAPTURE_ALLOCATION && context)
        origin = origin_relabel(origin, origin_labels(context));
    if (origin && remembering) {
        site.last_origin = origin;
        if (!first_time)
            known_add(site.last_hash + site.seed, origin);
        remember_site(&site, tail, caller);
        *home_table = capture_sites;
    }
    return origin;
}

static bool site_finds(struct site *site, struct caller caller, uint32_t *origin)
{
    uint64_t hash = site_hash(site, capture_sites.pool, caller, LOAD(capture_state.salt));
    if (site_knows(site, hash, origin))
        return true;
    if (!known_in_pair(overflow_pair(known_pair(hash + site->seed)), hash + site->seed, origin))
        return false;
    site->last_hash = hash;
    site->last_origin = *origin;
    return true;
}

uint32_t capture_search(struct caller caller, enum capture_kind kind)
{
    struct site *home = site_home(caller.slot);
    for (size_t way = 0; capture_sites.mask && way < SITE_WAYS; way++) {
        struct site *site = site_way(home, way);
        uint32_t origin;
        if (site_is_for(site, caller, kind) && site_finds(site, caller, &origin)) {
            bool rival = home->key != site->key;
            if (way)
                promote(home, site);
            /* Two busy sites that share a home would trade places for ever. */
            if (rival && ++capture_sites.rivalries > RIVALRIES_PER_SITE * site_count() && site_count() < SITES_MAX)
                renew_sites();
            return origin;
        }
    }
    return walk_and_remember(caller, kind);
}

uint32_t capture_walk(struct caller caller, size_t depth)
{
    struct walk walk;
    walk_stack(&walk, caller, depth);
    return origin_of_frames(walk.frames, walk.depth, walk.cut);
}
