#include "heap/large.h"

/* A program that takes and frees one size of buffer for each request then stays off the page heap's lock. */
enum { KEPT_PAGES_MAX = 128 };

static struct span *take_kept(struct heap *heap, size_t pages)
{
    for (size_t i = 0; i < COUNT_OF(heap->kept); i++) {
        struct span *span = heap->kept[i];
        if (span && span->pages == pages) {
            heap->kept[i] = NULL;
            return span;
        }
    }
    /* The program has moved on, and they would keep free runs from merging. */
    large_release_kept(heap);
    return NULL;
}

static bool keep(struct heap *heap, struct span *span)
{
    bool repeated = span->pages == heap->last_large_pages;
    heap->last_large_pages = span->pages;
    for (size_t i = 0; repeated && i < COUNT_OF(heap->kept); i++) {
        if (!heap->kept[i]) {
            heap->kept[i] = span;
            return true;
        }
    }
    return false;
}

void large_release_kept(struct heap *heap)
{
    for (size_t i = 0; i < COUNT_OF(heap->kept); i++) {
        if (heap->kept[i])
            pages_give(heap->kept[i]);
        heap->kept[i] = NULL;
    }
}

bool large_take(struct heap *heap, const struct large_request *request, struct block *block)
{
    size_t bytes;
    if (__builtin_add_overflow(max_size(request->size, 1), request->lead, &bytes) || bytes > PTRDIFF_MAX / 2 ||
        request->alignment > PTRDIFF_MAX / 2)
        return false;
    size_t pages = align_up(bytes, PAGE) / PAGE;
    struct span *span = request->alignment <= PAGE && !request->zero ? take_kept(heap, pages) : NULL;
    if (!span)
        span = pages_take(&(struct page_request){
            .pages = pages, .alignment = request->alignment, .tags = 1, .own = heap->own, .reserve = &heap->reserve});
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

void large_free(struct span *span, struct heap *self)
{
    STORE(*span->states, SLOT_FREED);
    for (struct heap *heap; (heap = LOAD_ACQUIRE(span->heap));) {
        lock_take(heap->lock);
        if (LOAD(span->heap) == heap) { /* else its phase has just ended */
            heap_unlist(heap, span);
            STORE(span->heap, NULL);
        }
        lock_drop(heap->lock);
    }
    if (!self || span->pages > KEPT_PAGES_MAX || span->own || span->own_mapping || !keep(self, span))
        pages_give(span);
}

char *large_resize(struct span *span, size_t size, struct heap *self)
{

    size_t pages = align_up(size, PAGE) / PAGE;
    if (size > PTRDIFF_MAX / 2 || span->start != span->base)
        return NULL;
    /* A little spare room is kept: a buffer that shrank tends to grow again. */
    if (pages <= span->pages && (size >= span->large_size || pages >= span->pages - span->pages / 8))
        return span->start;
    if (self)
        large_release_kept(self); /* one may be in the way */
                                  /* Held until the new address is in a register, where a leak scan can see it. */
    lock_take(LOCK_PAGES);
    bool resized = pages_resize(span, pages);
    char *start = span->start;
    KEEP_VISIBLE(start);
    lock_drop(LOCK_PAGES);
    return resized ? start : NULL;
}
