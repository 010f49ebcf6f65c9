#include "verify.h"

#include "phase/thread.h"

void verify_prepare_thread(void)
{
    if (locals.heap)
        heap_flush_batch(locals.heap);
}

static bool is_new(struct vector *seen, struct heap *heap)
{
    for (size_t i = 0; i < seen->count; i++)
        if (((struct heap **)seen->items)[i] == heap)
            return false;
    return vector_append(seen, &heap, sizeof heap);
}

bool verify_heaps(void)
{
    struct vector seen = {0};
    lock_take_all();
    bool sound = pages_verify();
    for (struct span *span = pages_next(NULL); span; span = pages_next(span))
        if (!span->own && span->heap && is_new(&seen, span->heap))
            sound &= heap_verify(span->heap);
    lock_drop_all();
    vector_free(&seen);
    return sound;
}
