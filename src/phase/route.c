#include "phase/route.h"

#include "check/canary.h"
#include "check/fault.h"
#include "check/guard.h"
#include "check/inject.h"
#include "check/own.h"
#include "check/quarantine.h"
#include "check/settings.h"
#include "check/usage.h"
#include "heap/large.h"
#include "phase/bump.h"
#include "phase/exceptions.h"
#include "phase/meter.h"
#include "phase/ownership.h"
#include "phase/placement.h"
#include "phase/thread.h"
#include "stack/runtime.h"

bool route_has_sticky_labels;
static bool any_new; /* until then, a free need not look up how its block was made */

/* Under LOCK_SHARED_HEAP: one for libphase's own blocks, and one for threads that have no heap. */
static struct heap own_heap = {.lock = LOCK_HEAP, .own = true}, stray_heap = {.lock = LOCK_HEAP};

static bool place_large(struct heap *heap, const struct order *order, bool unlisted, struct block *block)
{
    bool debug = check_settings.debug;
    struct large_request request = {.size = order->size + order->headroom + (debug ? CANARY_AFTER_MIN : 0),
                                    .alignment = order->alignment,
                                    .lead = debug ? order->alignment : 0,
                                    .zero = order->zero,
                                    .unlisted = unlisted};
    if (large_take(heap, &request, block))
        return true;
    request.size -= order->headroom;
    return order->headroom && large_take(heap, &request, block);
}

INLINE bool place(struct heap *heap, const struct order *order, bool unlisted, struct block *block)
{
    unsigned size_class =
        aligned_class_of(order->size + (check_settings.debug ? CANARY_ROOM : order->headroom), order->alignment);
    bool grows_large = order->headroom && size_class == CLASSES; /* against a guard page it could not grow again */
    if (check_settings.guard && !heap->own && !unlisted && !grows_large &&
        guard_take(heap, order->size, order->alignment, order->zero, block)) {
        /* placed */
    } else if (size_class == CLASSES || unlisted) {
        if (!place_large(heap, order, unlisted, block))
            return false;
    } else if (!heap_take(heap, size_class, block)) {
        return false;
    } else if (order->zero) {
        memset(block_start(*block), 0, order->size);
    }
    if (check_settings.debug)
        canary_write(*block, order->size);
    return true;
}

bool route_place(struct heap *heap, const struct order *order, struct block *block)
{
    return place(heap, order, false, block);
}

static void *take_shared(struct heap *heap, const struct order *order)
{
    struct block block;
    lock_take(LOCK_SHARED_HEAP);
    void *start = route_place(heap, order, &block) ? block_tag(block, order->size, order->origin) : NULL;
    lock_drop(LOCK_SHARED_HEAP);
    return start;
}

static void *take(struct heap *heap, const struct order *order, bool unlisted)
{
    struct block block;
    if (!heap)
        return take_shared(&stray_heap, order);
    for (bool retried = false; unlikely(!place(heap, order, unlisted, &block)); retried = true) {
        if (retried)
            return NULL;
        /* What is held back for speed or for checking must not cause a failure. */
        quarantine_flush(locals.heap);
        thread_trim();
    }
    return block_tag(block, order->size, order->origin);
}

/* Adds the labels that only watched allocations get. */
static void label(struct order *order, uint16_t phase_name)
{
    if (likely(!order->form && !locals.ignoring && !phase_name))
        return;
    if (order->form && !LOAD(any_new))
        STORE(any_new, true);
    struct labels labels = origin_labels(order->origin), before = labels;
    labels.flags |= (locals.ignoring ? ORIGIN_IGNORED : 0) | (check_settings.debug ? order->form : 0);
    if (check_settings.usage && phase_name)
        labels.name = phase_name;
    if (labels.flags != before.flags || labels.name != before.name)
        order->origin = origin_relabel(order->origin, labels);
}

static bool must_fail(const struct order *order)
{
    /* The loader answers a failure by ending the process, which tests nothing. */
    return order->size > PTRDIFF_MAX ||
           (unlikely(injection.first) && !range_holds(module_loader_range, *order->caller.slot) &&
            inject_failure(order->size, order->origin, order->caller));
}

static void note_usage(const struct order *order)
{
    if (check_settings.usage) {
        lock_take(LOCK_METER);
        usage_add(order->origin, order->size);
        lock_drop(LOCK_METER);
    }
}

/* From `heap`, for `phase`; either may be NULL. */
static void *allocate_in(struct phase *phase, struct heap *heap, struct order *order, bool unlisted)
{
    if (likely(!thread_policy.watch_all && !locals.ignoring && !(phase && phase->meter.on)))
        return take(heap, order, unlisted);
    if ((meter_heap_limit || phase) && !meter_charge(phase, order->size, order->replaces))
        return NULL;
    label(order, phase ? phase->name : 0);
    void *start = take(heap, order, unlisted);
    if (start)
        note_usage(order);
    else
        meter_refund(phase, order->size);
    return start;
}

static COLD void report_forbidden(const struct phase *phase, const struct order *order)
{
    struct fault fault = {
        .event = REPORT_FORBIDDEN_ALLOCATION, .block.size = order->size, .phase = phase->name, .caller = order->caller};
    /* The order's origin may have no frames, or be that of an arena. */
    if (origin_first_time(capture_walk(order->caller, RUNTIME_DEPTH), SEEN_FORBIDDEN))
        fault_report(&fault, "phase_forbid is on");
}

void route_check_forbidden(const struct phase *phase, const struct order *order)
{
    if (unlikely(meter_forbids(phase)))
        report_forbidden(phase, order);
}

/* For a phase that this thread holds. */
static void *allocate_for(struct phase *phase, struct order *order, bool long_lived)
{
    bool first = !phase->blocks;
    struct phase_heap *blocks = phase_heap_of(phase, locals.thread);
    if (!blocks)
        return NULL;
    if (first)
        thread_refresh();
    if (order->size <= SMALL_MAX && order->alignment == MIN_ALIGNMENT && !thread_policy.watch_all && !phase->meter.on &&
        !locals.ignoring && (long_lived || placement_is_crowded(blocks, small_class_of(order->size)))) {
        void *start = apart_allocate(blocks, locals.heap, order->size, order->origin);
        if (start)
            return order->zero ? memset(start, 0, order->size) : start;
    }
    return allocate_in(phase, &blocks->heap, order, false);
}

static void *allocate_own(struct order *order)
{
    placement_note_own(order->caller);
    order->origin = 0;
    return order->size > PTRDIFF_MAX ? NULL : take_shared(&own_heap, order);
}

/* For a runtime's own state, while a phase is current. */
static void *allocate_for_runtime(struct order *order)
{
    bool exception = runtime_makes_exception(order->origin);
    order->zero |= exception; /* so that its padding holds no stale pointer */
    void *start = allocate_in(NULL, locals.heap, order, false);
    if (start && exception)
        exceptions_note(start);
    return start;
}

void *route_allocate(struct order *order)
{
    if (unlikely(thread_mode.own))
        return allocate_own(order);
    thread_get();
    if (must_fail(order))
        return NULL;
    struct phase *phase = locals.target;
    if (!phase) {
        if (thread_policy.sort_by_caller)
            placement_note_caller(order->origin);
        return allocate_in(NULL, locals.heap, order, false);
    }
    enum placement placement = placement_of(order->origin, order->caller);
    if (phase->in_buffer && placement != PLACE_OUTSIDE)
        return bump_malloc(phase, order->size, order->alignment, order->zero);
    route_check_forbidden(phase, order);
    if (placement == PLACE_OUTSIDE)
        return allocate_for_runtime(order);
    return allocate_for(phase, order, placement == PLACE_APART);
}

void *route_allocate_outside(struct order *order, struct phase_heap *reserve)
{
    thread_get();
    if (must_fail(order))
        return NULL;
    bool reserved = reserve && reserve->heap.reserve;
    if (!reserved)
        route_check_forbidden(locals.target, order);
    return allocate_in(NULL, reserved ? &reserve->heap : locals.heap, order, reserved);
}

static const char *const form_names[][2] = {{"malloc", "free or realloc"}, {"new", "delete"}, {"new[]", "delete[]"}};

static void check_form(struct block block, uint8_t form, struct caller caller)
{
    if (!form && !LOAD(any_new))
        return;
    uint8_t made = origin_labels(block_origin(block)).flags & (ORIGIN_NEW | ORIGIN_NEW_ARRAY);
    if (likely(made == form) || form == FORM_UNKNOWN || !origin_stack(block_origin(block)))
        return;
    struct fault fault = fault_about(REPORT_MISMATCHED_FREE, block, caller);
    fault_report(&fault, "the block came from %s, and was given to %s", form_names[made / ORIGIN_NEW][0],
                 form_names[form / ORIGIN_NEW][1]);
    fault_stop();
}

static void release(struct block block, uint32_t freed)
{
    if (check_settings.stacks && block.span->reciprocal)
        history_write(block_start(block), block_origin(block), freed, block_size(block));
    else if (!block.span->reciprocal)
        history_write_large(block_start(block), (struct history){block_origin(block), freed, block_size(block)});
    if (likely(slot_is_plain(LOAD(*block.state))) || !apart_free(block))
        heap_free(locals.heap, block);
}

void route_free(struct block block, uint32_t freed, uint8_t form, struct caller caller)
{
    const struct heap *heap = LOAD(block.span->heap);
    if (unlikely(block.span->own)) {
        if (check_settings.debug) /* its memory may go to the program, where old pointers look like escapes */
            poison_write(block_start(block), block_size(block));
        heap_free(NULL, block);
        return;
    }
    if (unlikely(!locals.thread) && !thread_mode.own)
        thread_attach();
    if (meter_heap_limit || check_settings.usage || (heap && LOAD(heap->phase)))
        meter_note_free(block);
    if (likely(!check_settings.debug)) {
        release(block, freed);
        return;
    }
    check_form(block, form, caller);
    canary_check(block, caller);
    quarantine_add(locals.heap, block, freed);
}

void route_free_outside(void *pointer, struct caller caller)
{
    struct block block;
    if (block_find_live(pointer, &block))
        route_free(block, check_settings.stacks ? capture(caller, CAPTURE_FREE) : 0, FORM_UNKNOWN, caller);
    else if (pointer)
        fault_bad_free(pointer, caller);
    KEEP_VISIBLE(pointer);
}

static char *resize_in_place(struct block block, size_t size)
{
    if (!block.span->reciprocal)
        return size > SLOT_MAX / 2 ? large_resize(block.span, size, locals.heap) : NULL;
    return slot_suits(block.span, size) ? block_start(block) : NULL;
}

/* For a phase that another thread holds, or none does. NULL, with `*owned` false, if the block is in no phase. */
static void *allocate_as_guest(struct block old, struct order *order, bool *owned)
{
    struct block block;
    void *start = NULL;
    if (thread_policy.watch_all)
        label(order, origin_labels(block_origin(old)).name);
    lock_take(LOCK_METER);
    struct phase_heap *owner = owner_lock(old);
    *owned = owner;
    if (owner) {
        struct phase_heap *guest = phase_heap_guest(owner);
        if (guest && meter_charge(owner->heap.phase, order->size, order->replaces)) {
            if (route_place(&guest->heap, order, &block))
                start = block_tag(block, order->size, order->origin);
            else
                meter_refund(owner->heap.phase, order->size);
        }
        lock_drop(ownership_lock(owner));
    }
    lock_drop(LOCK_METER);
    if (start)
        note_usage(order);
    return start;
}

static bool is_held_here(const struct phase_heap *owner)
{
    return locals.heap && LOAD(owner->heap.holder) == locals.heap;
}

static void *allocate_beside(struct block old, struct order *order)
{
    if (old.span->own)
        return allocate_own(order);
    struct phase_heap *owner = owner_of(old);
    if (owner && is_held_here(owner) && owner_of(old) == owner)
        return allocate_for(owner->heap.phase, order, false);
    bool owned = false;
    void *start = owner ? allocate_as_guest(old, order, &owned) : NULL;
    return owned ? start : allocate_in(NULL, locals.heap, order, false);
}

static bool has_headroom(struct block block, size_t size)
{
    const struct span *span = block.span;
    return !span->reciprocal && !span->guarded && !span->own && size > block_size(block) &&
           size + CANARY_AFTER_MIN <= span->slot_size;
}

/* Watched blocks move at every realloc, but for a large one that grows by steps that would take quadratic time. */
static void *grow_watched(struct block block, struct phase *phase, struct order *order)
{
    if (!meter_charge(phase, order->size, block_size(block)))
        return NULL;
    if (check_settings.debug) {
        check_form(block, 0, order->caller);
        canary_check(block, order->caller);
        canary_write(block, order->size);
    }
    meter_note_free(block);
    label(order, origin_labels(block_origin(block)).name);
    note_usage(order);
    return block_tag(block, order->size, order->origin);
}

/* NULL when the block must move. */
static void *resize_unmoved(struct block block, const struct phase_heap *owner, struct order *order)
{
    bool metered = owner && LOAD(owner->metered);
    if (!slot_is_plain(LOAD(*block.state)))
        return NULL;
    if (thread_policy.watch_all || metered)
        return has_headroom(block, order->size) ? grow_watched(block, metered ? owner->heap.phase : NULL, order) : NULL;
    char *start = resize_in_place(block, order->size);
    if (start)
        block_tag(block, order->size, order->origin);
    return start;
}

/* The same, while the block's phase may be ending, or starting to count its blocks, on another thread. */
static void *resize_unmoved_as_guest(struct block block, struct order *order)
{
    if (thread_policy.watch_all)
        return NULL; /* a check may have to report, which it cannot do under these locks */
    lock_take(LOCK_METER);
    struct phase_heap *owner = owner_lock(block);
    void *start = resize_unmoved(block, owner, order);
    if (owner)
        lock_drop(ownership_lock(owner));
    lock_drop(LOCK_METER);
    return start;
}

void *route_resize(struct block block, struct order *order)
{
    size_t old_size = block_size(block);
    uint32_t freed = order->origin;
    if (unlikely(thread_mode.own)) {
        order->origin = block_origin(block);
    } else {
        thread_get();
        route_check_forbidden(locals.target, order);
    }
    if (order->size > PTRDIFF_MAX || (!thread_mode.own && order->size > old_size && must_fail(order)))
        return NULL;
    if (unlikely(LOAD(route_has_sticky_labels))) {
        unsigned sticky = origin_labels(block_origin(block)).flags & (ORIGIN_KEPT | ORIGIN_IGNORED);
        order->origin = sticky ? origin_add_flags(order->origin, sticky) : order->origin;
    }
    const struct phase_heap *owner = owner_of(block);
    void *stayed =
        owner && !is_held_here(owner) ? resize_unmoved_as_guest(block, order) : resize_unmoved(block, owner, order);
    if (stayed)
        return stayed;

    order->headroom = route_is_creeping(old_size, order->size) ? order->size / 4 : 0;
    order->replaces = old_size;
    void *start = allocate_beside(block, order);
    if (start) {
        memcpy(start, block_start(block), min_size(old_size, order->size));
        route_free(block, freed, 0, order->caller);
    }
    return start;
}
