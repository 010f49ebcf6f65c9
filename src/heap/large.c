#include "heap/large.h"

bool large_take(struct heap *heap, const struct large_request *request, struct block *block)
{
    size_t bytes;
    if (__builtin_add_overflow(max_size(request->size, 1), request->lead, &bytes) || bytes > PTRDIFF_MAX / 2 ||
        request->alignment > PTRDIFF_MAX / 2)
        return false;
    struct span *span = pages_take(&(struct page_request){.pages = align_up(bytes, PAGE) / PAGE,
                                                          .alignment = request->alignment,
                                                          .tags = 1,
                                                          .own = heap->own,
                                                          .reserve = &heap->reserve});
    if (!span)
        return false;
    if (request->zero)
        pages_zero(span);
    span->start = span->base + request->lead;
    span->slot_size = span->pages * PAGE - request->lead;
    span->capacity = span->reach = 1;
    STORE_RELEASE(span->role, SPAN_LARGE);
    if (heap->phase && !request->unlisted) {
        lock_take(heap->lock);
        heap_list(heap, span);
        lock_drop(heap->lock);
    }
    *block = block_at(span, 0);
    return true;
}

void large_free(struct span *span)
{
    STORE(*span->states, SLOT_FREED);
    for (struct heap *heap; (heap = LOAD(span->heap));) {
        lock_take(heap->lock);
        if (LOAD(span->heap) == heap) { /* else its phase has just ended */
            heap_unlist(heap, span);
            STORE(span->heap, NULL);
        }
        lock_drop(heap->lock);
    }
    pages_give(span);
}

bool large_resize(struct block *block, size_t size)
{
    struct span *span = block->span;
    size_t pages = align_up(size, PAGE) / PAGE;
    if (size > PTRDIFF_MAX / 2 || span->start != span->base)
        return false;
    /* A little spare room is kept: a buffer that shrank tends to grow again. */
    if (pages <= span->pages && (size >= span->large_size || pages >= span->pages - span->pages / 8))
        return true;
    /* Held until the new address is in a register, where a leak scan can see it. */
    lock_take(LOCK_PAGES);
    bool resized = pages_resize(span, pages);
    char *start = span->start;
    KEEP_VISIBLE(start);
    block->start = start;
    lock_drop(LOCK_PAGES);
    return resized;
}
