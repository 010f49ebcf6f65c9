#include "phase/handover.h"

#include "check/escape.h"
#include "check/settings.h"
#include "heap/bulk.h"
#include "phase/bump.h"
#include "phase/ownership.h"
#include "phase/placement.h"
#include "phase/route.h"
#include "phase/thread.h"

struct handover {
    struct phase *phase;
    struct phase_heap *heir; /* NULL for the thread */
    bool discard;
    size_t blocks, bytes;
    struct {
        uint32_t before, after;
    } relabelled[16];
};

static void each_block(struct phase_heap *blocks, block_visitor *visit, void *context)
{
    bulk_each_live(&blocks->heap, visit, context);
    if (blocks->guest)
        bulk_each_live(&blocks->guest->heap, visit, context);
}

/* Counts a survivor, learns from it, and returns its new origin. */
static uint32_t survive(struct handover *handover, struct block block)
{
    uint32_t origin = block_origin(block);
    __auto_type memo = &handover->relabelled[scramble(origin) % COUNT_OF(handover->relabelled)];
    handover->blocks++;
    handover->bytes += block_size(block);
    if (memo->after && memo->before == origin)
        return memo->after;
    struct labels labels = origin_labels(origin);
    if (!(labels.flags & ORIGIN_SURVIVOR)) /* else it keeps the name of the phase that made it */
        labels.name = handover->phase->name;
    labels.flags = (labels.flags | ORIGIN_SURVIVOR) & ~(handover->discard ? ORIGIN_KEPT : 0);
    placement_note_survivor(origin, handover->phase);
    memo->before = origin;
    return memo->after = origin_relabel(origin, labels);
}

static void label_survivor(struct block block, void *handover)
{
    block_retag(block, survive(handover, block), SLOT_TRACED);
}

static void collect_doomed(struct block block, void *doomed)
{
    /* If memory runs out, the block survives. */
    if (!ownership_is_kept(block))
        vector_append(doomed, &block, sizeof block);
}

/* For when some blocks stay, or each free must be seen. */
static void free_one_by_one(struct phase_heap *blocks, struct caller caller)
{
    struct vector doomed = {0};
    uint32_t freed = check_settings.stacks ? capture(caller, CAPTURE_FREE) : 0;
    lock_take(ownership_lock(blocks)); /* another thread may be resizing a kept block */
    each_block(blocks, collect_doomed, &doomed);
    lock_drop(ownership_lock(blocks));
    for (size_t i = 0; i < doomed.count; i++)
        route_free(((struct block *)doomed.items)[i], freed, FORM_UNKNOWN, caller);
    vector_free(&doomed);
}

static void pass_apart(struct handover *handover, struct phase_heap *blocks)
{
    char **listed = blocks->apart.items;
    size_t dead = 0;
    for (size_t i = 0; i < blocks->apart.count; i++) {
        struct block block = block_of_slot(listed[i]);
        bool passed = false;
        if (handover->discard && block_is_live(block) && !ownership_is_kept(block))
            apart_free(block);
        else if (block_is_live(block))
            passed = apart_pass(block, survive(handover, block), handover->heir);
        if (!passed)
            listed[dead++] = listed[i];
    }
    blocks->apart.count = dead;
    apart_sweep(blocks, locals.heap);
}

static void pass_survivors(struct handover *handover, struct phase_heap *blocks)
{
    struct phase *enclosing = handover->phase->enclosing;
    if (enclosing && !enclosing->in_buffer)
        handover->heir = phase_heap_of(enclosing, locals.thread);
    struct heap *heir = handover->heir ? &handover->heir->heap : locals.heap;
    bool had_apart = blocks->apart.count;

    lock_take(ownership_lock(blocks));
    each_block(blocks, label_survivor, handover);
    pass_apart(handover, blocks);
    bulk_bequeath(&blocks->heap, heir, locals.heap);
    struct phase_heap *guest = blocks->guest;
    if (guest)
        bulk_bequeath(&guest->heap, heir, locals.heap);
    STORE(blocks->guest, NULL);
    if (handover->heir && blocks->has_kept && !handover->discard)
        STORE(handover->heir->has_kept, true);
    STORE(blocks->has_kept, false);
    lock_drop(ownership_lock(blocks));

    if (guest)
        phase_heap_retire(guest);
    if (had_apart && !handover->blocks)
        placement_relax();
}

void handover_blocks(struct phase *phase, bool discard, struct caller caller)
{
    struct phase_heap *blocks = phase->blocks;
    bool emptied =
        discard && !LOAD(blocks->has_kept) && !thread_policy.watch_all && !phase->meter.on && !LOAD(blocks->guest);
    if (emptied)
        bulk_discard(&blocks->heap);
    else if (discard)
        free_one_by_one(blocks, caller);
    /* In this order: a realloc on another thread adds to the guest before it frees the old block. */
    if ((emptied || !bulk_has_blocks(&blocks->heap)) && !blocks->apart.count && !LOAD_ACQUIRE(blocks->guest) &&
        !phase->meter.on)
        return;

    struct handover handover = {.phase = phase, .discard = discard};
    if (phase->meter.on)
        lock_take(LOCK_METER);
    pass_survivors(&handover, blocks);
    if (phase->meter.on) {
        phase->meter.held = phase->meter.bumped;
        if (phase->meter.summary) {
            phase->meter.summary->survivor_blocks += handover.blocks;
            phase->meter.summary->survivor_bytes += handover.bytes;
        }
        lock_drop(LOCK_METER);
    }
}

static bool is_doomed(struct block block, const void *argument)
{
    const struct phase *phase = argument;
    return bump_owns_chunk(phase, block_start(block)) ||
           (phase->blocks && owner_of(block) == phase->blocks && !ownership_is_kept(block));
}

void handover_find_escapes(struct phase *phase, struct caller caller)
{
    if (phase->in_buffer || (!bump_position(phase) && !(phase->blocks && bulk_has_blocks(&phase->blocks->heap))))
        return;
    escape_search(&(struct escape_search){.is_doomed = is_doomed,
                                          .phase = phase,
                                          .bookkeeping = {(uintptr_t)phase, (uintptr_t)(phase + 1)},
                                          .name = phase->name,
                                          .caller = caller});
}

bool phase_keep(void *pointer)
{
    struct block block;
    if (!pointer || !block_find_live(pointer, &block))
        return !pointer;
    struct phase_heap *owner = owner_lock(block);
    if (!owner)
        return true;
    uint32_t origin = origin_add_flags(block_origin(block), ORIGIN_KEPT);
    placement_note_survivor(block_origin(block), owner->heap.phase);
    STORE(route_has_sticky_labels, true);
    STORE(owner->has_kept, true);
    block_relabel(block, origin);
    lock_drop(ownership_lock(owner));
    return origin_labels(origin).flags & ORIGIN_KEPT;
}
