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

void bulk_discard(struct heap *heap)
{
    FOR_EACH_CLASS (size_class, heap) {
        struct bin *bin = &heap->bins[size_class];
        struct span *span = bin->current;
        bin->top = bin->bottom;
        bin->claim = 0;
        if (!span || !span->reach)
            continue;
        for (size_t group = 0; group < span->reach; group += TAG_GROUP)
            memset(span->states + group, SLOT_DISCARDED, TAG_GROUP);
        STORE(span->taken, LOAD(span->returned));
        STORE(span->reach, 0);
        span->cursor = 0;
    }
    if (!LOAD(heap->listed))
        return;
    lock_take(heap->lock);
    struct span *spans = unlist_all(heap);
    for (struct span *span = spans; span; span = span->next)
        STORE(span->heap, NULL);
    release_all(spans); /* under the lock, or a live report would find their blocks lost and in no phase */
    lock_drop(heap->lock);
}

/* Right only when the cache holds slots of the current span alone. */
INLINE bool bin_has_blocks(const struct bin *bin)
{
    ptrdiff_t at_hand = bin->top - bin->bottom + (unlikely(bin->claim) ? count_bits(bin->claim) : 0);
    return bin->current && span_outstanding(bin->current) != at_hand;
}

bool bulk_has_blocks(struct heap *heap)
{
    /* Listed spans may be held by nothing but the caches. */
    bool listed = LOAD(heap->listed), found = false;
    FOR_EACH_CLASS (size_class, heap) {
        if (listed)
            heap_drain(heap, size_class);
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
        STORE(span->heap, NULL);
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
