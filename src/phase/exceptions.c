#include "phase/exceptions.h"

#include "phase/ownership.h"
#include "phase/thread.h"
#include "stack/runtime.h"

static bool find_exception(const void *object, struct block *block)
{
    return object && block_find_live(object, block) && runtime_makes_exception(block_origin(*block));
}

void phase_note_exception_maker_(void (*maker)(void))
{
    runtime_note_exception_maker((uintptr_t)maker);
}

void exceptions_note(void *object)
{
    if (!locals.thread)
        return;
    /* Moves the entries down as far as the first that is spent, or else drops the oldest. */
    void *carried = object;
    struct block block;
    for (void **entry = locals.thread->exceptions; entry < locals.thread->exceptions + EXCEPTIONS_KEPT; entry++) {
        void *displaced = *entry;
        *entry = carried;
        if (displaced == object || !find_exception(displaced, &block))
            break;
        carried = displaced;
    }
    locals.has_thrown = true;
}

static void keep_pointees(struct block holder, const struct phase_heap *blocks, struct vector *pending)
{
    void *const *words = (void *const *)block_start(holder);
    for (size_t i = 0, count = block_size(holder) / sizeof *words; i < count; i++) {
        struct block held;
        if (block_find(words[i], &held) && block_is_live(held) && owner_of(held) == blocks &&
            !ownership_is_kept(held) && phase_keep(block_start(held)))
            vector_append(pending, &held, sizeof held);
    }
}

void exceptions_keep_held(const struct phase_heap *blocks)
{
    struct vector pending = {0};
    struct block block;
    for (size_t i = 0; i < EXCEPTIONS_KEPT; i++)
        if (find_exception(locals.thread->exceptions[i], &block))
            vector_append(&pending, &block, sizeof block);
    locals.has_thrown = pending.count;
    while (pending.count)
        keep_pointees(((struct block *)pending.items)[--pending.count], blocks, &pending);
    vector_free(&pending);
}
