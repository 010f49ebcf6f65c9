#include "heap/orphans.h"

static struct heap *orphans;
/* Classes in which the last search found nothing. Frees can make room later, so every so often we look again. */
static uint8_t searches_to_skip[CLASSES];

void orphans_add(struct heap *heap)
{
    heap_retire(heap);
    lock_take(LOCK_TABLES);
    heap->next = orphans;
    STORE(orphans, heap);
    memset(searches_to_skip, 0, sizeof searches_to_skip);
    lock_drop(LOCK_TABLES);
}

struct heap *orphans_adopt_heap(void)
{
    lock_take(LOCK_TABLES);
    struct heap *heap = orphans;
    if (heap)
        STORE(orphans, heap->next);
    lock_drop(LOCK_TABLES);
    return heap ? heap : heap_new();
}

bool orphans_adopt_span(struct heap *heap, unsigned size_class)
{
    enum { SKIPS = 16 };
    /* A phase must not come to own blocks that were made outside it. */
    if (!LOAD(orphans) || heap->phase || heap->own)
        return false;
    bool adopted = false;
    lock_take(LOCK_TABLES);
    if (searches_to_skip[size_class]) {
        searches_to_skip[size_class]--;
    } else {
        for (struct heap *idle = orphans; idle && !adopted; idle = idle->next)
            adopted = heap_steal(heap, idle, size_class);
        searches_to_skip[size_class] = adopted ? 0 : SKIPS;
    }
    lock_drop(LOCK_TABLES);
    return adopted;
}
