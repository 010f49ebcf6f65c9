#include "check/scan/census.h"

#include "check/scan/mark.h"
#include "heap/heap.h"
#include "os/hash.h"
#include "stack/capture.h"
#include "stack/names.h"
#include "stack/runtime.h"

struct entry {
    struct group group;
    UT_hash_handle hh;
};

struct taker {
    struct marker marker;
    const struct census_request *request;
    struct entry *entries, *recent[1024];
    struct vector batches; /* of entries */
    size_t entries_left;
    uint8_t generation;
    bool changed;
};

enum { ENTRY_BATCH = 128 };

static struct entry *new_entry(struct taker *taker)
{
    if (!taker->entries_left) {
        struct entry *batch = meta_alloc(ENTRY_BATCH * sizeof *batch);
        if (!batch || !vector_append(&taker->batches, &batch, sizeof batch))
            return NULL;
        taker->entries_left = ENTRY_BATCH;
    }
    return ((struct entry **)taker->batches.items)[taker->batches.count - 1] + --taker->entries_left;
}

static struct group *group_for(struct taker *taker, struct group_key key)
{
    static struct group uncounted;
    unsigned hash = (unsigned)scramble(key.stack | (uint64_t)key.name << 32 | (uint64_t)key.kind << 48);
    struct entry **memo = &taker->recent[hash % COUNT_OF(taker->recent)], *entry = *memo;
    if (entry && memcmp(&entry->group.key, &key, sizeof key) == 0)
        return &entry->group;
    HASH_FIND_BYHASHVALUE(hh, taker->entries, &key, sizeof key, hash, entry);
    if (!entry && (entry = new_entry(taker))) {
        entry->group.key = key;
        HASH_ADD_BYHASHVALUE(hh, taker->entries, group.key, sizeof key, hash, entry);
    }
    taker->marker.exhausted |= !entry || !entry->hh.tbl;
    *memo = entry;
    return entry ? &entry->group : &uncounted;
}

/* The heap of the open phase that a block belongs to, if its span says so. */
static const struct heap *phase_heap_of(struct block block)
{
    return block.span->heap && block.span->heap->phase ? block.span->heap : NULL;
}

static bool is_pinned(struct block block)
{
    return !slot_is_plain(*block.state);
}

static struct group *group_of(struct taker *taker, struct block block, enum group_kind kind)
{
    uint32_t origin = block_origin(block);
    struct labels labels = origin_labels(origin);
    const struct heap *heap = labels.flags & ORIGIN_SURVIVOR ? NULL : phase_heap_of(block);
    return group_for(taker, (struct group_key){origin_stack(origin), heap ? heap->name : labels.name, kind});
}

/* The block that is an open phase's handle, if the program has lost it. */
static bool find_lost_phase(const struct taker *taker, struct block member, struct block *handle)
{
    const struct heap *heap = phase_heap_of(member);
    return heap && marker_find(&taker->marker, (uintptr_t)heap->phase, handle) && *mark_of(*handle) != MARK_REACHED;
}

/* Blocks that are none of this report's business. */
static bool is_exempt(const struct taker *taker, uint32_t origin)
{
    struct labels labels = origin_labels(origin);
    const struct module *caller = runtime_caller_of(origin);
    return labels.flags & (ORIGIN_OWN | ORIGIN_IGNORED) || (caller && caller->role == MODULE_LOADER) ||
           (labels.generation != taker->generation && !taker->request->inherited_too);
}

/* A block that the program dropped inside an open phase may yet go with a discard. */
static bool awaits_discard(const struct taker *taker, struct block block)
{
    const struct heap *heap = phase_heap_of(block);
    struct block handle;
    if (!heap)
        return is_pinned(block);
    return !find_lost_phase(taker, block, &handle) && (!taker->request->at_exit || name_is_discarding(heap->name));
}

static void root_if_not_lost(struct block block, void *argument)
{
    struct taker *taker = argument;
    uint32_t origin = block_origin(block);
    /* A spent phase handle is ours, and what it still points to is not held by it. */
    if (origin_labels(origin).flags & ORIGIN_OWN) {
        *mark_of(block) = MARK_REACHED;
    } else if (is_exempt(taker, origin) || awaits_discard(taker, block)) {
        *mark_of(block) = MARK_REACHED;
        mark_from_block(&taker->marker, block);
        taker->changed = true;
    }
}

/* Each lost block leads until another turns out to reach it, so a cycle ends with one leader. */
static void elect_leader(struct block block, void *argument)
{
    struct marker *marker = &((struct taker *)argument)->marker;
    *mark_of(block) = MARK_LEADER;
    marker->leader = mark_of(block);
    mark_from_block(marker, block);
}

static void count_leak(struct block block, void *argument)
{
    struct taker *taker = argument;
    struct block handle;
    bool in_lost_phase = find_lost_phase(taker, block, &handle);
    struct group *group = group_of(taker, in_lost_phase ? handle : block, GROUP_LOST);
    taker->marker.blocks = taker->marker.bytes = 0;
    mark_from_block(&taker->marker, block);
    group->blocks += taker->marker.blocks + 1;
    group->bytes += taker->marker.bytes + block_size(block);
    group->held_blocks += taker->marker.blocks + in_lost_phase;
    group->held_bytes += taker->marker.bytes + (in_lost_phase ? block_size(block) : 0);
}

static void find_lost(struct taker *taker, const struct roots *roots)
{
    struct marker *marker = &taker->marker;
    roots_each_private(roots, mark_from_range, marker);
    do {
        taker->changed = false;
        marker_each(marker, MARK_UNSEEN, root_if_not_lost, taker);
    } while (taker->changed);
    marker->to = MARK_HELD;
    marker_each(marker, MARK_UNSEEN, elect_leader, taker);
    marker->leader = NULL;
    marker->from = MARK_HELD;
    marker->to = MARK_COUNTED;
    marker_each(marker, MARK_LEADER, count_leak, taker);
}

static void count_in(struct group *group, struct block block)
{
    group->blocks++;
    group->bytes += block_size(block);
}

static void count_if_unfreed(struct block block, void *argument)
{
    uint32_t origin = block_origin(block);
    if (!is_exempt(argument, origin) && (!origin_stack(origin) || runtime_owner_of(origin) == OWNER_PROGRAM))
        count_in(group_of(argument, block, GROUP_UNFREED), block);
}

/* A report ends the process-wide phase, so every block has outlived that one. At exit, that says something only if the
 * program gave the phase a name. */
static void count_if_survivor(struct block block, void *argument)
{
    struct taker *taker = argument;
    uint32_t origin = block_origin(block);
    struct labels labels = origin_labels(origin);
    bool in_open_phase = phase_heap_of(block) || is_pinned(block);
    bool marked = labels.name && !(labels.flags & ORIGIN_ARENA);
    if ((labels.flags & ORIGIN_SURVIVOR || (!in_open_phase && (marked || !taker->request->at_exit))) &&
        !is_exempt(taker, origin))
        count_in(group_of(taker, block, GROUP_SURVIVED), block);
}

static void sort_blocks(struct taker *taker, const struct roots *roots)
{
    const struct census_request *request = taker->request;
    struct marker *marker = &taker->marker;
    if (request->find_lost)
        roots_each_shared(roots, mark_from_range, marker);
    if (request->may_resume)
        request->may_resume(request->argument);
    if (request->find_lost)
        find_lost(taker, roots);
    if (request->list_unfreed)
        marker_each(marker, MARK_REACHED, count_if_unfreed, taker);
    for (size_t i = 0; request->list_survivors && i < marker->spans.count; i++) {
        struct span *span = ((struct span **)marker->spans.items)[i];
        if (!span->own)
            span_each_live(span, count_if_survivor, taker);
    }
}

void census_take(struct census *census, struct roots *roots, const struct census_request *request)
{
    struct taker taker = {.request = request, .generation = origin_labels(capture_context()).generation};
    *census = (struct census){.failure = roots_open(roots)};
    if (!census->failure) {
        marker_open(&taker.marker, roots);
        if (!taker.marker.exhausted)
            sort_blocks(&taker, roots);
    }
    for (const struct entry *entry = taker.entries; entry; entry = entry->hh.next)
        taker.marker.exhausted |= !vector_append(&census->groups, &entry->group, sizeof entry->group);
    if (taker.marker.exhausted)
        census->failure = "there is not enough memory to scan the heap";
    /* A clean exit that prints nothing need not pay for this pass. */
    if (census->groups.count || request->count_live)
        census->live = compose_count_live();
    HASH_CLEAR(hh, taker.entries);
    for (size_t i = 0; i < taker.batches.count; i++)
        meta_free(((struct entry **)taker.batches.items)[i], ENTRY_BATCH * sizeof(struct entry));
    vector_free(&taker.batches);
    marker_close(&taker.marker);
    roots_close(roots);
}
