#include "heap/heap.h"

#include "heap/large.h"
#include "heap/orphans.h"
#include "os/meta.h"
#include "os/region.h"

#include <utlist.h>

#define SPAN_BYTES (64 * KIB)
#define CLAIM_BYTES (16 * KIB)
#define CACHE_BYTES (64 * KIB)
enum { SPAN_SLOTS_MIN = 8, CACHE_MIN = 64, CACHE_MAX = 2048, EBB_MAX = 8, BATCH_MAX = 128, NEVER = INT32_MIN };

static_assert(SPAN_BYTES / MIN_ALIGNMENT <= TAGS_MAX, "every slot has a tag");

struct pending_frees {
    struct span *span;
    uint32_t count;
};

struct heap_policy heap_policy;
struct heap heap_none;

void heap_init(struct heap *heap)
{
    static unsigned made;
    heap->holder = heap;
    heap->lock = LOCK_HEAP + FETCH_ADD(made, 1) % HEAP_LOCKS;
}

struct heap *heap_new(void)
{
    struct heap *heap = meta_alloc(sizeof *heap);
    if (heap)
        heap_init(heap);
    return heap;
}

/* A span with no more slots out than this is worth reading for free ones. */
static int32_t reuse_watermark(const struct span *span)
{
    return span->capacity - (int32_t)max_size(span->capacity / (heap_policy.bump ? 2 : 16), 1);
}

static struct span **list_of(struct heap *heap, const struct span *span)
{
    return span->role == SPAN_PARTIAL ? &heap->partial[span->size_class] : &heap->full;
}

void heap_unlist(struct heap *heap, struct span *span)
{
    struct span **list = list_of(heap, span);
    DL_DELETE(*list, span);
    STORE(heap->listed, heap->listed - 1);
}

bool heap_list(struct heap *heap, struct span *span)
{
    if (span->role != SPAN_LARGE) {
        /* A free that races with this either sees the watermark and waits for our lock, or is counted below. */
        EXCHANGE(span->watermark, reuse_watermark(span));
        int32_t outstanding = span_outstanding(span);
        if (!outstanding) {
            STORE(span->heap, NULL);
            return false;
        }
        STORE(span->role, outstanding > span->watermark ? SPAN_FULL : SPAN_PARTIAL);
        if (span->role == SPAN_PARTIAL)
            STORE(span->watermark, 0);
    }
    STORE(span->heap, heap);
    struct span **list = list_of(heap, span);
    DL_APPEND(*list, span);
    STORE(heap->listed, heap->listed + 1);
    return true;
}

void heap_settle(struct span *span)
{
    struct heap *heap;
    while ((heap = LOAD(span->heap))) {
        /* The span may have moved, or been released and reused, since the caller's free: trust only the lock. */
        lock_take(heap->lock);
        bool ours = LOAD(span->heap) == heap, empty = false;
        if (ours && LOAD(span->role) >= SPAN_PARTIAL && span_outstanding(span) <= span->watermark) {
            heap_unlist(heap, span);
            empty = !heap_list(heap, span);
        }
        lock_drop(heap->lock);
        if (empty)
            pages_give(span);
        if (ours)
            return;
    }
}

static void make_current(struct heap *heap, struct span *span)
{
    span->cursor = 0;
    STORE(span->watermark, NEVER);
    STORE_RELEASE(span->role, SPAN_CURRENT);
    STORE_RELEASE(span->heap, heap);
    heap->bins[span->size_class].current = span;
    heap_activate(heap, span->size_class);
}

static void retire_current(struct heap *heap, struct bin *bin)
{
    struct span *span = bin->current;
    if (!span)
        return;
    bin->current = NULL;
    lock_take(heap->lock);
    bool empty = !heap_list(heap, span);
    lock_drop(heap->lock);
    if (empty)
        pages_give(span);
}

bool heap_steal(struct heap *heap, struct heap *idle, unsigned size_class)
{
    lock_take(idle->lock);
    struct span *span = idle->partial[size_class];
    if (span) {
        heap_unlist(idle, span);
        make_current(heap, span);
    }
    lock_drop(idle->lock);
    return span;
}

/* A bin's first span is as short as can be, so that idle threads and small phases stay small. */
static size_t span_pages(size_t slot_size, unsigned growth)
{
    size_t least = align_up(slot_size << heap_policy.spacer, PAGE);
    size_t bytes = min_size(least << growth, align_up(max_size(SPAN_BYTES, slot_size * SPAN_SLOTS_MIN), PAGE));
    while (growth && bytes % slot_size > bytes / 32)
        bytes += PAGE;
    return bytes / PAGE;
}

static bool add_span(struct heap *heap, unsigned size_class)
{
    enum { GROWTH_MAX = 4 };
    struct bin *bin = &heap->bins[size_class];
    size_t slot_size = class_size(size_class);
    struct span *span = NULL;
    for (unsigned growth = bin->growth; !span; growth = 0) {
        size_t pages = span_pages(slot_size, growth);
        /* The piece of a slot at the end has a tag too, which is never live. */
        span = pages_take(
            &(struct page_request){.pages = pages,
                                   .tags = (pages * PAGE + slot_size - 1) / slot_size,
                                   .dense = true,
                                   .urgent = growth == GROWTH_MAX && slot_size <= SMALL_MAX && !heap->reserve,
                                   .own = heap->own,
                                   .reserve = &heap->reserve});
        if (!span && !growth)
            return false;
    }
    bin->growth += bin->growth < GROWTH_MAX;
    bin->bequests = 0;
    span->start = span->base + (heap_policy.spacer ? slot_size : 0);
    span->slot_size = slot_size;
    span->reciprocal = UINT64_MAX / slot_size + 1;
    span->capacity = (uint16_t)(span->pages * PAGE / slot_size - heap_policy.spacer);
    span->size_class = (uint8_t)size_class;
    span->reach = 0;
    STORE(span->taken, 0);
    STORE(span->returned, 0);
    make_current(heap, span);
    return true;
}

/* Claims the next free slots at or after the cursor. */
static bool claim_next(struct bin *bin, struct span *span)
{
    for (size_t group = align_down(span->cursor, TAG_GROUP); group < span->capacity; group += TAG_GROUP) {
        uint64_t claim = cpu_bytes_at_most(span->states + group, SLOT_DISCARDED) & low_bits(span->capacity - group);
        if (group < span->cursor)
            claim &= ~low_bits(span->cursor - group);
        if (!claim)
            continue;
        /* A short claim of big slots, so that freed ones are reused before new pages are touched. */
        if (span->slot_size > CLAIM_BYTES / TAG_GROUP)
            claim &= low_bits((size_t)__builtin_ctzll(claim) + 1 + ((__uint128_t)span->reciprocal * CLAIM_BYTES >> 64));
        span->cursor = (uint16_t)(group + floor_log2(claim) + 1);
        if (span->cursor > span->reach)
            STORE(span->reach, span->cursor);
        STORE(span->taken, span->taken + count_bits(claim));
        bin->claim = claim;
        bin->first = (struct slot){span->start + group * span->slot_size, span->states + group};
        return true;
    }
    span->cursor = span->capacity;
    return false;
}

static bool claim_in_current(struct bin *bin, struct span *span)
{
    int32_t outstanding = span_outstanding(span), free_behind = span->cursor - outstanding;
    if (heap_policy.bump ? !outstanding : free_behind >= (int32_t)min_size(span->capacity / 8 + 1, TAG_GROUP))
        span->cursor = 0;
    if (claim_next(bin, span))
        return true;
    if (outstanding > reuse_watermark(span))
        return false;
    span->cursor = 0;
    return claim_next(bin, span);
}

/* A bin's cache is empty whenever it needs a refill. It gets one at its second, so that an idle thread has none, and a
 * longer one as it keeps coming back. */
static void grow_cache(struct bin *bin)
{
    enum { REFILLS_TO_GROW = 16 };
    if (bin->cache_size && ++bin->refills < REFILLS_TO_GROW)
        return;
    size_t most = min_size(CACHE_BYTES / bin->slot_size, CACHE_MAX);
    size_t size = min_size(bin->cache_size ? 4 * bin->cache_size : CACHE_MIN, most);
    struct slot *cache = meta_alloc(size * sizeof *cache);
    if (!cache)
        return;
    meta_free(bin->bottom, bin->cache_size * sizeof *cache);
    bin->top = bin->bottom = cache;
    bin->cache_size = (uint16_t)size;
    bin->refills = 0;
}

bool heap_refill(struct heap *heap, unsigned size_class)
{
    struct bin *bin = &heap->bins[size_class];
    if (unlikely(!bin->slot_size))
        bin->slot_size = (uint16_t)class_size(size_class);
    else if ((size_t)bin->cache_size * bin->slot_size <= CACHE_BYTES - bin->slot_size && bin->cache_size < CACHE_MAX &&
             !heap_policy.bump)
        grow_cache(bin);
    bin->limit = bin->cache_size ? bin->bottom + bin->cache_size : NULL;
    bin->ebb = 0;
    while (!bin->current || !claim_in_current(bin, bin->current)) {
        retire_current(heap, bin);
        if (!heap_steal(heap, heap, size_class) && !orphans_adopt_span(heap, size_class) && !add_span(heap, size_class))
            return false;
    }
    return true;
}

static void count_returned(struct span *span, uint32_t count)
{
    FETCH_ADD(span->returned, count);
    if (span_outstanding(span) <= LOAD(span->watermark))
        heap_settle(span);
}

static void flush_pending(struct pending_frees *pending)
{
    if (pending->count)
        count_returned(pending->span, pending->count);
    pending->count = 0;
}

void heap_flush_batch(struct heap *self)
{
    for (unsigned size_class = 0; self->batch && size_class < CLASSES; size_class++)
        flush_pending(&self->batch[size_class]);
}

void heap_free(struct heap *self, struct block block)
{
    struct span *span = block.span;
    struct heap *heap = LOAD_ACQUIRE(span->heap);
    if (!span->reciprocal) {
        large_free(span, self);
        return;
    }
    if (self && LOAD(heap->holder) == self) {
        heap_put(heap, block, block_start(block));
        return;
    }
    /* Release pairs with the owner's reading of the states, which may hand the slot out before it is counted. */
    STORE_RELEASE(*block.state, SLOT_FREED);
    /* Only a thread's heap may be owed a count: a phase's spans can be reset at any time. */
    if (!self || LOAD(heap->holder) != heap || span->slot_size > SMALL_MAX ||
        (!self->batch && !(self->batch = meta_alloc(CLASSES * sizeof *self->batch)))) {
        count_returned(span, 1);
        return;
    }
    struct pending_frees *pending = &self->batch[span->size_class];
    if (pending->span != span || pending->count == BATCH_MAX) {
        flush_pending(pending);
        pending->span = span;
    }
    pending->count++;
}

static void drain_cache(struct bin *bin)
{
    while (bin->top != bin->bottom) {
        struct slot slot = *--bin->top;
        struct span *span = page_map_span_of(slot.start);
        if (span_put(span, slot.state))
            heap_settle(span);
    }
}

/* Each cached block may keep a span from emptying. So when the program is only freeing, the cache shuts. */
void heap_settle_after_put(struct span *span, struct bin *bin)
{
    heap_settle(span);
    if (bin->limit != bin->bottom && ++bin->ebb >= EBB_MAX) {
        drain_cache(bin);
        bin->limit = bin->bottom;
    }
}

void heap_drain(struct heap *heap, unsigned size_class)
{
    struct bin *bin = &heap->bins[size_class];
    drain_cache(bin);
    if (bin->claim)
        bin_drop_claim(bin);
}

static void drop_reserve(struct heap *heap)
{
    if (heap->reserve)
        pages_give(heap->reserve);
    heap->reserve = NULL;
}

void heap_retire(struct heap *heap)
{
    heap_flush_batch(heap);
    large_release_kept(heap);
    FOR_EACH_CLASS (size_class, heap) {
        heap_drain(heap, size_class);
        retire_current(heap, &heap->bins[size_class]);
        heap->bins[size_class].growth = 0;
    }
    drop_reserve(heap);
}

bool heap_reserve(struct heap *heap, size_t size)
{
    drop_reserve(heap);
    if (!size || size > PTRDIFF_MAX)
        return !size;
    size_t pages = align_up(size, PAGE) / PAGE;
    heap->reserve = pages_take(&(struct page_request){.pages = pages});
    if (heap->reserve)
        region_touch(heap->reserve->base, pages * PAGE);
    return heap->reserve;
}

static bool verify_span(const struct heap *heap, const struct span *span, enum span_role role)
{
    if (span->heap != heap || (span->role != role && span->role != SPAN_LARGE))
        return false;
    if (span->role == SPAN_LARGE)
        return true;
    int32_t out = role == SPAN_CURRENT ? (int32_t)count_bits(heap->bins[span->size_class].claim) : 0;
    for (size_t index = 0; index < span->capacity; index++)
        out += LOAD(span->states[index]) > SLOT_DISCARDED;
    return out == span_outstanding(span) && page_map_get(page_of(span->start)) == span;
}

/* Exact only when no other thread is freeing into the heap, or has frees batched. */
bool heap_verify(struct heap *heap)
{
    size_t listed = 0;
    bool sound = true;
    lock_take(heap->lock);
    for (const struct span *span = heap->full; span; span = span->next, listed++)
        sound &= verify_span(heap, span, SPAN_FULL);
    for (const struct bin *bin = heap->bins; bin < heap->bins + CLASSES; bin++) {
        sound &= bin->current ? verify_span(heap, bin->current, SPAN_CURRENT) : !bin->claim;
        for (const struct span *span = heap->partial[bin - heap->bins]; span; span = span->next, listed++)
            sound &= verify_span(heap, span, SPAN_PARTIAL) && span->slot_size == class_size(bin - heap->bins);
        for (const struct slot *slot = bin->bottom; slot != bin->top; slot++)
            sound &= (*slot->state == SLOT_CACHED || *slot->state == SLOT_RESTOCKED) &&
                     page_map_get(page_of(slot->start))->heap == heap;
    }
    sound &= listed == heap->listed;
    lock_drop(heap->lock);
    return sound;
}
