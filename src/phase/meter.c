#include "phase/meter.h"

#include "check/settings.h"
#include "check/usage.h"
#include "heap/bulk.h"
#include "phase/bump.h"
#include "phase/ownership.h"
#include "phase/thread.h"

size_t meter_heap_limit;
static size_t heap_held;

/* Phases inside a metered one are metered too, so the chain ends at the first that is not. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument */
#define EACH_METER(link, phase) \
    for (struct phase *link = (phase); (link) && (link)->meter.on; (link) = (link)->enclosing)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool fits(size_t held, size_t size, size_t credit, size_t limit)
{
    held -= min_size(held, credit);
    return held <= limit && size <= limit - held;
}

static bool charge_phases(struct phase *phase, size_t size, size_t credit)
{
    EACH_METER (link, phase)
        if (!fits(link->meter.held, size, credit, link->meter.budget))
            return false;
    EACH_METER (link, phase) {
        struct phase_summary *summary = link->meter.summary;
        link->meter.held += size;
        if (summary) {
            summary->allocated_blocks++;
            summary->allocated_bytes += size;
            summary->peak_bytes = max_size(summary->peak_bytes, link->meter.held - min_size(link->meter.held, credit));
        }
    }
    return true;
}

static void refund_phases(struct phase *phase, size_t size)
{
    EACH_METER (link, phase)
        link->meter.held -= min_size(size, link->meter.held);
}

static bool charge_heap(size_t size, size_t credit)
{
    size_t held = LOAD(heap_held);
    while (meter_heap_limit) {
        if (!fits(held, size, credit, meter_heap_limit))
            return false;
        if (COMPARE_EXCHANGE(heap_held, &held, held + size))
            break;
    }
    return true;
}

bool meter_charge(struct phase *phase, size_t size, size_t credit)
{
    if (!charge_heap(size, credit))
        return false;
    if (!phase || !phase->meter.on)
        return true;
    lock_take(LOCK_METER);
    bool charged = charge_phases(phase, size, credit);
    lock_drop(LOCK_METER);
    if (!charged)
        meter_refund(NULL, size);
    return charged;
}

void meter_refund(struct phase *phase, size_t size)
{
    if (meter_heap_limit)
        FETCH_ADD(heap_held, -size);
    if (phase && phase->meter.on) {
        lock_take(LOCK_METER);
        refund_phases(phase, size);
        lock_drop(LOCK_METER);
    }
}

/* Blocks placed apart were made before any metering began, and are not counted. */
static struct phase *metered_owner(struct block block)
{
    const struct phase_heap *owner = slot_is_plain(LOAD(*block.state)) ? owner_of(block) : NULL;
    return owner && LOAD(owner->metered) ? LOAD(owner->heap.phase) : NULL;
}

void meter_note_free(struct block block)
{
    meter_refund(NULL, block_size(block));
    if (!check_settings.usage && !metered_owner(block))
        return;
    lock_take(LOCK_METER); /* a metered phase ends under it */
    refund_phases(metered_owner(block), block_size(block));
    if (check_settings.usage)
        usage_remove(block_origin(block), block_size(block));
    lock_drop(LOCK_METER);
}

bool meter_charge_bump(struct phase *phase, size_t size)
{
    lock_take(LOCK_METER);
    bool charged = charge_phases(phase, size, 0);
    phase->meter.bumped += charged ? size : 0;
    lock_drop(LOCK_METER);
    return charged;
}

void meter_rewind_bump(struct phase *phase, size_t bumped)
{
    lock_take(LOCK_METER);
    refund_phases(phase, phase->meter.bumped - min_size(bumped, phase->meter.bumped));
    phase->meter.bumped = min_size(bumped, phase->meter.bumped);
    lock_drop(LOCK_METER);
}

bool meter_forbids(const struct phase *phase)
{
    for (; phase && phase->meter.on; phase = phase->enclosing)
        if (phase->meter.forbidding)
            return true;
    return false;
}

void meter_detach(struct phase *phase)
{
    lock_take(LOCK_METER);
    refund_phases(phase->enclosing, phase->meter.held);
    phase->enclosing = NULL;
    lock_drop(LOCK_METER);
}

static void add_size(struct block block, void *total)
{
    *(size_t *)total += block_size(block);
}

static bool is_within(const struct phase *inner, const struct phase *phase)
{
    while (inner && inner != phase)
        inner = inner->enclosing;
    return inner;
}

static void turn_on(struct phase *phase)
{
    phase->meter.on = true;
    phase->meter.budget = SIZE_MAX;
    phase->meter.held += phase->meter.bumped = bump_position(phase);
    bump_shut(phase);
    if (phase->blocks) {
        STORE(phase->blocks->metered, true);
        bulk_each_live(&phase->blocks->heap, add_size, &phase->meter.held);
    }
}

/* Takes LOCK_METER, having turned on the meters of the phase and of those inside it. */
static bool begin_change(struct phase *phase, struct caller caller, const char *call)
{
    if (!phase_is_usable(phase, caller, call))
        return false;
    lock_take(LOCK_METER);
    if (phase->meter.on)
        return true;
    for (struct phase *inner = phase->holder ? locals.top : phase->innermost; inner && inner != phase;
         inner = inner->below) {
        if (!is_within(inner, phase))
            continue;
        if (!inner->meter.on)
            turn_on(inner);
        if (!inner->enclosing->meter.on)
            inner->enclosing->meter.held += inner->meter.held;
    }
    turn_on(phase);
    thread_refresh();
    return true;
}

void phase_budget(struct phase *phase, size_t bytes)
{
    if (begin_change(phase, CALLER(), __func__)) {
        phase->meter.budget = bytes;
        lock_drop(LOCK_METER);
    }
}

void phase_forbid(struct phase *phase, bool on)
{
    if (begin_change(phase, CALLER(), __func__)) {
        phase->meter.forbidding = on;
        lock_drop(LOCK_METER);
    }
}

void phase_measure(struct phase *phase, struct phase_summary *summary)
{
    if (summary)
        *summary = (struct phase_summary){0};
    if (begin_change(phase, CALLER(), __func__)) {
        phase->meter.summary = summary;
        lock_drop(LOCK_METER);
    }
}
