#include "check/quarantine.h"

#include "check/canary.h"
#include "check/fault.h"
#include "check/guard.h"
#include "os/region.h"

#define RING_BYTES (4 * MIB)
/* Of a bigger block, this much is poisoned and the rest goes back to the kernel. */
#define POISON_MAX (256 * KIB)
enum { RING_BLOCKS = 16384, GUARDED_COST = 1024, LOOK_AHEAD = 8 };

struct inmate {
    struct block block;
    char *start;
    struct history history;
};

struct ring {
    alignas(CACHE_LINE) struct inmate *inmates;
    size_t oldest, next, bytes;
};

static struct ring rings[QUARANTINE_LOCKS];

/* How much is checked. A guarded block's pages are protected instead. */
static size_t poisoned_size(const struct inmate *inmate)
{
    return inmate->block.span->guarded ? 0 : min_size(inmate->history.size, POISON_MAX);
}

static size_t cost_of(const struct inmate *inmate)
{
    size_t size = inmate->history.size;
    return (inmate->block.span->guarded ? GUARDED_COST : poisoned_size(inmate)) + size / 64;
}

static COLD void report_write(struct inmate inmate, size_t offset)
{
    struct fault fault = {.event = REPORT_WRITE_AFTER_FREE,
                          .address = inmate.start,
                          .block = inmate.history,
                          .hint = "PHASE_STRATEGY=guard stops at the write itself"};
    fault_report(&fault, "the program wrote to byte %zu of the block after it was freed", offset);
    fault_stop();
}

INLINE void release(struct heap *self, const struct inmate *inmate)
{
    struct block block = inmate->block;
    size_t intact = poison_intact(inmate->start, poisoned_size(inmate));
    if (unlikely(intact < poisoned_size(inmate)))
        report_write(*inmate, intact);
    if (block.span->reciprocal)
        history_write(inmate->start, inmate->history.allocated, inmate->history.freed, inmate->history.size);
    else
        history_write_large(inmate->start, inmate->history);
    if (!block.span->guarded || guard_lift(block.span))
        heap_free(self, block);
}

/* Under the ring's lock. */
INLINE bool take_oldest(struct ring *ring, struct inmate *inmate)
{
    if (ring->oldest == ring->next)
        return false;
    *inmate = ring->inmates[ring->oldest++ % RING_BLOCKS];
    ring->bytes -= cost_of(inmate);
    const struct inmate *coming = &ring->inmates[(ring->oldest + LOOK_AHEAD) % RING_BLOCKS];
    __builtin_prefetch(&ring->inmates[(ring->oldest + 3 * LOOK_AHEAD) % RING_BLOCKS]);
    __builtin_prefetch((const void *)((uintptr_t)coming->start - CANARY_BEFORE));
    __builtin_prefetch((const void *)((uintptr_t)coming->start + coming->history.size));
    __builtin_prefetch(coming->block.state);
    __builtin_prefetch(tag_origin(coming->block.state));
    return true;
}

static void seal(const struct inmate *inmate)
{
    struct block block = inmate->block;
    if (inmate->history.size > POISON_MAX) {
        char *kept_end = (char *)align_up((uintptr_t)inmate->start + poisoned_size(inmate), PAGE);
        region_purge(kept_end, (size_t)(block.span->base + block.span->pages * PAGE - kept_end));
    }
    /* A guarded block too: a pointer left in it would come back in a later block, and look like an escape. */
    poison_write(inmate->start, min_size(inmate->history.size, POISON_MAX));
    if (block.span->guarded)
        guard_seal(block.span);
}

void quarantine_add(struct heap *self, struct block block, uint32_t freed)
{
    size_t index = self ? self->lock % QUARANTINE_LOCKS : 0;
    struct ring *ring = &rings[index];
    struct inmate inmate = {block, block_start(block), {block_origin(block), freed, block_size(block)}}, evicted;
    STORE(*block.state, SLOT_QUARANTINED);
    seal(&inmate);

    lock_take(LOCK_QUARANTINE + index);
    if (unlikely(!ring->inmates) && !(ring->inmates = region_map(RING_BLOCKS * sizeof inmate, PAGE))) {
        lock_drop(LOCK_QUARANTINE + index);
        release(self, &inmate);
        return;
    }
    bool evicting = ring->next - ring->oldest == RING_BLOCKS && take_oldest(ring, &evicted);
    ring->inmates[ring->next++ % RING_BLOCKS] = inmate;
    ring->bytes += cost_of(&inmate);
    for (;;) {
        /* The newest always stays, however big it is. */
        evicting =
            evicting || (ring->bytes > RING_BYTES && ring->next - ring->oldest > 1 && take_oldest(ring, &evicted));
        bool again = ring->bytes > RING_BYTES;
        lock_drop(LOCK_QUARANTINE + index);
        if (evicting)
            release(self, &evicted);
        if (!evicting || !again)
            return;
        evicting = false;
        lock_take(LOCK_QUARANTINE + index);
    }
}

/* Copies the first inmate that `wanted` accepts. */
static bool find(bool (*wanted)(const struct inmate *, void *), void *argument, struct inmate *found)
{
    bool any = false;
    for (size_t index = 0; index < QUARANTINE_LOCKS && !any; index++) {
        const struct ring *ring = &rings[index];
        lock_take(LOCK_QUARANTINE + index);
        for (size_t at = ring->oldest; at != ring->next && !any; at++) {
            *found = ring->inmates[at % RING_BLOCKS];
            any = wanted(found, argument);
        }
        lock_drop(LOCK_QUARANTINE + index);
    }
    return any;
}

static bool starts_at(const struct inmate *inmate, void *start)
{
    return inmate->start == start;
}

bool quarantine_history(const void *start, struct history *history)
{
    struct inmate inmate;
    bool found = find(starts_at, (void *)start, &inmate);
    if (found)
        *history = inmate.history;
    return found;
}

static bool was_written(const struct inmate *inmate, void *offset)
{
    size_t intact = poison_intact(inmate->start, poisoned_size(inmate));
    *(size_t *)offset = intact;
    return intact < poisoned_size(inmate);
}

void quarantine_check_all(void)
{
    struct inmate inmate;
    size_t offset = 0;
    if (find(was_written, &offset, &inmate))
        report_write(inmate, offset);
}

void quarantine_flush(struct heap *self)
{
    for (size_t index = 0; index < QUARANTINE_LOCKS; index++) {
        for (bool more = true; more;) {
            struct inmate inmate;
            lock_take(LOCK_QUARANTINE + index);
            more = take_oldest(&rings[index], &inmate);
            lock_drop(LOCK_QUARANTINE + index);
            if (more)
                release(self, &inmate);
        }
    }
}
