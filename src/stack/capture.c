#include "stack/capture.h"

#include "os/lock.h"
#include "stack/frame.h"

/* Until the store holds this much, every stack that is walked becomes known. */
#define EAGER_STORE (2 * MIB)

static unsigned loader_activity, unloads;

struct capture_state capture_state;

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

static NOINLINE uint32_t walk_and_remember(struct caller caller, enum capture_kind kind)
{
    uint32_t context = capture_context(), origin;
    uint64_t salt = salt_for(context);
    DECLARE_WALK(walk, capture_state.depth[kind]);
    walk_stack(&walk, caller);
    /* The loader's allocations are never remembered, so that each one gets here. */
    bool by_loader = kind == CAPTURE_ALLOCATION && walk_is_by_loader(&walk, caller);
    if (by_loader)
        capture_note_loader();

    struct read_group tail[min_size(walk.read_count + 1, TAIL_GROUPS_MAX)];
    struct site_draft draft;
    draft.tail = tail;
    struct site *site = &draft.site;
    bool remembering = !by_loader && site_describe(&draft, &walk, caller.slot, kind);
    if (remembering) {
        site_hash(site, draft.tail, caller, salt, GATES_OPEN, &site->last_hash);
        __builtin_prefetch(known_pair(site->last_hash + site->seed));
    }
    DECLARE_STACK_KEY(key, walk.depth);
    origin_prepare(&key, walk.frames, walk.depth, walk.cut);
    /* Often only the site is new: the same calls, at another depth. */
    if (!remembering || !known_find(site->last_hash + site->seed, &origin)) {
        size_t stored = store_used();
        origin = origin_intern(&key);
        /* Most of a compiler's stacks never come again, so one earns its place among the known by coming twice. */
        bool first_time = store_used() != stored && stored > EAGER_STORE;
        if (kind == CAPTURE_ALLOCATION && context)
            origin = origin_relabel(origin, origin_labels(context));
        if (remembering && origin && !first_time)
            known_add(site->last_hash + site->seed, origin);
    }
    if (remembering && origin) {
        site->last_origin = origin;
        site_remember(&draft, *caller.slot);
    }
    return origin;
}

INLINE bool hash_by(const struct site *site, uintptr_t key, struct caller caller, uint64_t *hash)
{
    return site_has_key(site, key) &&
           site_hash(site, site_table.pool, caller, LOAD(capture_state.salt), GATES_CHECK, hash);
}

static NOINLINE uint32_t search_other_ways(struct site *home, uintptr_t key, struct caller caller,
                                           enum capture_kind kind)
{
    struct site *sites[SITE_WAYS];
    uint64_t hashes[SITE_WAYS];
    size_t count = 0;
    /* All are hashed first, so that their waits for the known table overlap. */
    for (size_t way = 1; site_table.mask && way < SITE_WAYS; way++) {
        struct site *site = site_way(home, way);
        uint64_t hash;
        if (!hash_by(site, key, caller, &hash))
            continue;
        if (hash == site->last_hash)
            return site_promote(home, site);
        __builtin_prefetch(known_pair(hash + site->seed));
        sites[count] = site;
        hashes[count++] = hash;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t origin;
        if (capture_look_up(sites[i], hashes[i], &origin))
            return site_promote(home, sites[i]);
    }
    return walk_and_remember(caller, kind);
}

uint32_t capture_search(struct caller caller, enum capture_kind kind)
{
    uintptr_t place = site_place(caller.slot);
    struct site *home = site_home(*caller.slot, place);
    uint64_t hash;
    uint32_t origin;
    /* A home with no tail has been tried. */
    if (home->key & SITE_HAS_TAIL && hash_by(home, place + kind, caller, &hash) && capture_recall(home, hash, &origin))
        return origin;
    return search_other_ways(home, place + kind, caller, kind);
}

uint32_t capture_walk(struct caller caller, size_t depth)
{
    DECLARE_WALK(walk, depth);
    walk_stack(&walk, caller);
    return origin_of_frames(walk.frames, walk.depth, walk.cut);
}
