/* What can stand behind a struct phase_allocator. */
#include "check/fault.h"
#include "os/region.h"
#include "os/sys.h"
#include "phase/bump.h"
#include "phase/pool.h"
#include "phase/route.h"
#include "stack/capture.h"

#include <errno.h>
#include <sys/mman.h>

/* Resizes by allocating, copying and releasing. */
static void *move(struct phase_allocator from, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    void *moved = phase_allocate(from, new_size, alignment);
    if (moved) {
        memcpy(moved, block, min_size(old_size, new_size));
        phase_release(from, block, old_size, alignment);
    }
    return moved;
}

static void *heap_resize(void *unused, void *pointer, size_t old_size, size_t new_size, size_t alignment)
{
    struct block block;
    struct order order = {.size = new_size, .alignment = max_size(alignment, MIN_ALIGNMENT), .caller = CALLER()};
    if (!new_size) {
        route_free_outside(pointer, order.caller);
        return NULL;
    }
    if (!is_power_of_two(alignment))
        return failure(EINVAL);
    if (pointer && alignment > PAGE) /* the kernel may move a huge block to any page */
        return move((struct phase_allocator){heap_resize, unused}, pointer, old_size, new_size, alignment);
    if (pointer && !block_find_live(pointer, &block)) {
        fault_bad_free(pointer, order.caller);
        return failure(EINVAL);
    }
    order.origin = capture(order.caller, CAPTURE_ALLOCATION);
    void *result = pointer ? route_resize(block, &order) : route_allocate_outside(&order, NULL);
    KEEP_VISIBLE(pointer);
    return result ? result : failure(ENOMEM);
}

struct phase_allocator phase_heap_allocator(void)
{
    return (struct phase_allocator){heap_resize, NULL};
}

/* These mappings are the program's, not libphase's, so the leak scan takes them for roots. */
static void *pages_resize_raw(void *unused, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    if (!new_size) {
        SYSCALL(munmap, block, old_size);
        return NULL;
    }
    if (!is_power_of_two(alignment))
        return failure(EINVAL);
    if (new_size > PTRDIFF_MAX)
        return failure(ENOMEM);
    if (block && alignment > PAGE)
        return move((struct phase_allocator){pages_resize_raw, unused}, block, old_size, new_size, alignment);
    long result = block ? SYSCALL(mremap, block, old_size, new_size, MREMAP_MAYMOVE)
                        : (long)region_map_unrecorded(align_up(new_size, PAGE), max_size(alignment, PAGE));
    return result > 0 ? (void *)result : failure(ENOMEM);
}

struct phase_allocator phase_page_allocator(void)
{
    return (struct phase_allocator){pages_resize_raw, NULL};
}

static void *arena_resize(void *phase, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    if (!phase_is_usable(phase, CALLER(), "an arena's allocator"))
        return failure(ENOMEM);
    if (!is_power_of_two(alignment))
        return failure(EINVAL);
    if (!block)
        return bump_allocate(phase, new_size, alignment, CALLER());
    if (bump_resize_last(phase, block, old_size, new_size) || new_size <= old_size)
        return new_size ? block : NULL;
    return move(phase_arena_allocator(phase), block, old_size, new_size, alignment);
}

struct phase_allocator phase_arena_allocator(struct phase *phase)
{
    return (struct phase_allocator){arena_resize, phase};
}

static void *pool_resize(void *pool, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    (void)old_size;
    if (!new_size) {
        pool_put(pool, block, CALLER());
        return NULL;
    }
    if (!is_power_of_two(alignment))
        return failure(EINVAL);
    if (!pool_fits(pool, new_size, alignment))
        return failure(ENOMEM);
    return block ? block : pool_get(pool, CALLER());
}

struct phase_allocator phase_pool_allocator(struct phase_pool *pool)
{
    return (struct phase_allocator){pool_resize, pool};
}

static void *tracker_resize(void *context, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    struct phase_tracker *tracker = context;
    void *result = tracker->inner.resize(tracker->inner.context, block, old_size, new_size, alignment);
    if (new_size && !result) {
        tracker->failures++;
        return NULL;
    }
    tracker->allocations += !block;
    tracker->live_blocks += (size_t)!block - !new_size;
    tracker->live_bytes += new_size - old_size;
    tracker->peak_bytes = max_size(tracker->peak_bytes, tracker->live_bytes);
    return result;
}

struct phase_allocator phase_tracking_allocator(struct phase_tracker *tracker)
{
    return (struct phase_allocator){tracker_resize, tracker};
}

static void *failer_resize(void *context, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    struct phase_failer *failer = context;
    if (new_size > old_size && !failer->successes) {
        failer->failures++;
        return failure(ENOMEM);
    }
    failer->successes -= new_size > old_size;
    return failer->inner.resize(failer->inner.context, block, old_size, new_size, alignment);
}

struct phase_allocator phase_failing_allocator(struct phase_failer *failer)
{
    return (struct phase_allocator){failer_resize, failer};
}

/* A kept object holds the link to the next, so it is at least that large. */
static size_t inner_size(const struct phase_cache *cache, size_t size, size_t alignment)
{
    return size && size == cache->size && alignment == cache->alignment ? max_size(size, sizeof(void *)) : size;
}

static void *cache_pop(struct phase_cache *cache)
{
    void *object = cache->first;
    memcpy(&cache->first, object, sizeof cache->first);
    cache->count--;
    return object;
}

static void *cache_resize(void *context, void *block, size_t old_size, size_t new_size, size_t alignment)
{
    struct phase_cache *cache = context;
    bool cached_kind = alignment == cache->alignment && (block ? old_size : new_size) == cache->size;
    if (cached_kind && !block && cache->count)
        return cache_pop(cache);
    if (cached_kind && block && !new_size && cache->count < cache->capacity) {
        cache->first = memcpy(block, &cache->first, sizeof cache->first);
        cache->count++;
        return NULL;
    }
    return cache->inner.resize(cache->inner.context, block, inner_size(cache, old_size, alignment),
                               inner_size(cache, new_size, alignment), alignment);
}

struct phase_allocator phase_caching_allocator(struct phase_cache *cache)
{
    return (struct phase_allocator){cache_resize, cache};
}

void phase_cache_drain(struct phase_cache *cache)
{
    while (cache->count)
        phase_release(cache->inner, cache_pop(cache), inner_size(cache, cache->size, cache->alignment),
                      cache->alignment);
}
