#include "heap/bulk.h"

#include <utlist.h>

void bulk_each_live(struct heap *heap, block_visitor *visit, void *context)
{
    lock_take(heap->lock);
    for (struct span *span = heap->full; span; span = span->next)
        span_each_live(span, visit, context);
    FOR_EACH_CLASS (size_class, heap) {
        const struct bin *bin = &heap->bins[size_class];
        if (bin->current)
            span_each_live(bin->current, visit, context);
        for (struct span *span = heap->partial[size_class]; span; span = span->next)
            span_each_live(span, visit, context);
    }
    lock_drop(heap->lock);
}

/* Under the heap's lock: takes all its listed spans. */
static struct span *unlist_all(struct heap *heap)
{
    struct span *all = heap->full;
    heap->full = NULL;
    FOR_EACH_CLASS (size_class, heap) {
        DL_CONCAT(all, heap->partial[size_class]);
        heap->partial[size_class] = NULL;
    }
    STORE(heap->listed, 0);
    return all;
}

static void release_all(struct span *spans)
{
    for (struct span *next; spans; spans = next) {
        next = spans->next;
        pages_give(spans);
    }
}

INLINE ptrdiff_t at_hand(const struct bin *bin)
{
    return bin->top - bin->bottom + (unlikely(bin->claim) ? count_bits(bin->claim) : 0);
}

/* Right only when the cache holds slots of the current span alone. */
INLINE bool bin_has_blocks(const struct bin *bin)
{
    return bin->current && span_outstanding(bin->current) != at_hand(bin);
}

/* The span's first `count` slots, the first on top. */
static void fill_cache(struct bin *bin, const struct span *span, size_t count)
{
    typedef uintptr_t pair __attribute__((vector_size(sizeof(struct slot)), may_alias));
    pair slot = {(uintptr_t)span->start, (uintptr_t)span->states}, step = {span->slot_size, 1};
    for (pair *entry = (pair *)bin->bottom + count; entry != (pair *)bin->bottom; slot += step)
        *--entry = slot;
}

/* Empties the bin's current span. The next phase probably needs about as many slots as this one did, so those go
 * straight into the cache. It takes no frees until the next refill, so it can serve again as it stands. */
static void restock(struct bin *bin, struct span *span)
{
    size_t count = span->reach;
    if (bin->limit || !bin->cache_size) {
        size_t used = count - min_size(count, (size_t)at_hand(bin));
        count = min_size(min_size(used + used / 8 + 8, span->capacity), bin->cache_size);
        if (span->reach > count)
            memset(span->states + count, SLOT_DISCARDED, span->reach - count);
        fill_cache(bin, span, count);
        bin->claim = 0;
        bin->limit = NULL;
        STORE(span->reach, (uint16_t)count);
        span->cursor = (uint16_t)count;
    }
    memset(span->states, SLOT_RESTOCKED, count);
    bin->top = count ? bin->bottom + count : bin->bottom;
    STORE(span->taken, LOAD(span->returned) + (uint32_t)count);
}

void bulk_discard(struct heap *heap)
{
    bool listed = LOAD(heap->listed);
    FOR_EACH_CLASS (size_class, heap) {
        struct bin *bin = &heap->bins[size_class];
        if (!bin->current)
            bin->top = bin->bottom;
        else if (listed || bin_has_blocks(bin))
            restock(bin, bin->current);
    }
    if (!listed)
        return;
    lock_take(heap->lock);
    struct span *spans = unlist_all(heap);
    for (struct span *span = spans; span; span = span->next)
        STORE(span->heap, NULL);
    release_all(spans); /* under the lock, or a live report would find their blocks lost and in no phase */
    lock_drop(heap->lock);
}

bool bulk_has_blocks(struct heap *heap)
{
    /* Listed spans may be held by nothing but the caches. */
    if (unlikely(LOAD(heap->listed)))
        FOR_EACH_CLASS (size_class, heap)
            heap_drain(heap, size_class);
    bool found = false;
    FOR_EACH_CLASS (size_class, heap) {
        struct bin *bin = &heap->bins[size_class];
        /* With a cache to serve the next phase, the claim would only be counted again at each end. */
        if (unlikely(bin->claim) && bin->top != bin->bottom)
            bin_drop_claim(bin);
        found |= bin_has_blocks(bin);
    }
    return found || LOAD(heap->listed);
}

/* Under both locks. False when the span turns out to be empty. */
static bool pass_on(struct span *span, struct heap *heir, struct heap *thread)
{
    if (span->role == SPAN_LARGE && !heir->phase) {
        STORE_RELEASE(span->heap, NULL); /* pairs with large_free, which may now take the span with no lock */
        return true;
    }
    if (!heap_list(heir, span))
        return false;
    if (span->role != SPAN_LARGE)
        heap_activate(heir, span->size_class);
    if (span->role == SPAN_PARTIAL && thread->bins[span->size_class].bequests < UINT8_MAX)
        thread->bins[span->size_class].bequests++;
    if (span->role == SPAN_PARTIAL)
        heap_activate(thread, span->size_class);
    return true;
}

void bulk_bequeath(struct heap *heap, struct heap *heir, struct heap *thread)
{
    FOR_EACH_CLASS (size_class, heap)
        heap_drain(heap, size_class);
    enum lock_name first = min_size(heap->lock, heir->lock), second = max_size(heap->lock, heir->lock);
    lock_take(first);
    lock_take(second);
    struct span *spans = unlist_all(heap), *empty = NULL;
    FOR_EACH_CLASS (size_class, heap) {
        struct bin *bin = &heap->bins[size_class];
        if (bin_has_blocks(bin)) {
            LL_PREPEND(spans, bin->current);
            bin->current = NULL;
            bin->growth = 0;
        }
    }
    for (struct span *next; spans; spans = next) {
        next = spans->next;
        if (!pass_on(spans, heir, thread))
            LL_PREPEND(empty, spans);
    }
    lock_drop(second);
    lock_drop(first);
    release_all(empty);
}
