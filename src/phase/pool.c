/* Pools of objects of one size.
 *
 * Free objects wait on a shelf: an array of pointers outside them, with room for every object. So get and put touch no
 * object, and a write after put cannot corrupt the pool. The pool, its shelf and its slabs are blocks of the heap, so
 * the leak scan follows them. Under the checking strategies the shelf is hidden from the inline functions. */
#include "phase/pool.h"

#include "check/canary.h"
#include "check/fault.h"
#include "check/settings.h"
#include "phase/route.h"
#include "stack/capture.h"

#include <errno.h>

#define SLAB_MIN (4 * KIB)
#define STOCK_BYTES (16 * KIB)

struct slab {
    struct slab *newer;
    char *objects;
    size_t count;
    struct history histories[]; /* when checking; `size` is 1 while the object is out */
};

struct phase_pool {
    struct phase_pool_shelf shelf; /* `hidden` takes its place when checking */
    struct phase_pool_shelf hidden;
    struct slab *oldest, *fresh; /* objects from fresh's `next_fresh` on have not been handed out */
    size_t next_fresh;
    size_t size, stride, alignment, total;
    uint32_t origin;
    bool grows;
};

static struct phase_pool_shelf *shelf_of(struct phase_pool *pool)
{
    return check_settings.debug ? &pool->hidden : &pool->shelf;
}

static void *allocate(uint32_t origin, size_t count, size_t size, size_t alignment, bool zero, struct caller caller)
{
    struct order order = {
        .alignment = max_size(alignment, MIN_ALIGNMENT), .origin = origin, .zero = zero, .caller = caller};
    void *block = __builtin_mul_overflow(count, size, &order.size) ? NULL : route_allocate_outside(&order, NULL);
    if (!block)
        errno = ENOMEM;
    return block;
}

/* The shelf is empty. */
static struct slab *add_slab(struct phase_pool *pool, size_t count, struct caller caller)
{
    char *objects = allocate(pool->origin, count, pool->stride, pool->alignment, false, caller);
    size_t histories = check_settings.debug ? count * sizeof(struct history) : 0;
    struct slab *slab = objects ? allocate(pool->origin, 1, sizeof *slab + histories, 0, true, caller) : NULL;
    void **shelf = slab ? allocate(pool->origin, pool->total + count, sizeof *shelf, 0, false, caller) : NULL;
    if (!shelf) {
        route_free_outside(slab, caller);
        route_free_outside(objects, caller);
        return NULL;
    }
    slab->objects = objects;
    slab->count = count;
    pool->total += count;
    route_free_outside(shelf_of(pool)->bottom, caller);
    *shelf_of(pool) = (struct phase_pool_shelf){shelf, shelf, shelf + pool->total};
    *(pool->fresh ? &pool->fresh->newer : &pool->oldest) = slab;
    return slab;
}

struct phase_pool *phase_pool_new(size_t size, size_t alignment, size_t capacity)
{
    alignment = alignment ? alignment : MIN_ALIGNMENT;
    if (!is_power_of_two(alignment) || size > PTRDIFF_MAX) {
        errno = size > PTRDIFF_MAX ? ENOMEM : EINVAL;
        return NULL;
    }
    uint32_t origin = capture(CALLER(), CAPTURE_ALLOCATION);
    struct phase_pool *pool = allocate(origin, 1, sizeof *pool, 0, true, CALLER());
    if (!pool)
        return NULL;
    *pool = (struct phase_pool){.size = size,
                                .stride = align_up(max_size(size, 1), alignment),
                                .alignment = alignment,
                                .origin = origin,
                                .grows = !capacity};
    if (capacity && !(pool->fresh = add_slab(pool, capacity, CALLER()))) {
        route_free_outside(pool, CALLER());
        return NULL;
    }
    return pool;
}

/* Puts a few fresh objects on the empty shelf, the lowest address on top. */
static bool stock(struct phase_pool *pool, struct caller caller)
{
    if (!pool->fresh || pool->next_fresh == pool->fresh->count) {
        struct slab *slab = pool->fresh ? pool->fresh->newer : NULL;
        if (!slab && pool->grows)
            slab = add_slab(pool, max_size(pool->total, SLAB_MIN / pool->stride + 1), caller);
        if (!slab)
            return false;
        pool->fresh = slab;
        pool->next_fresh = 0;
    }
    size_t count = min_size(pool->fresh->count - pool->next_fresh, STOCK_BYTES / pool->stride + 1);
    void **top = shelf_of(pool)->top;
    pool->next_fresh += count;
    char *object = pool->fresh->objects + pool->next_fresh * pool->stride;
    for (size_t stride = pool->stride; count--;)
        *top++ = object -= stride;
    shelf_of(pool)->top = top;
    return true;
}

static struct history *history_of(const struct phase_pool *pool, const char *object)
{
    for (struct slab *slab = pool->oldest; slab; slab = slab->newer) {
        size_t offset = (uintptr_t)object - (uintptr_t)slab->objects;
        if (offset / pool->stride < slab->count && offset % pool->stride == 0)
            return &slab->histories[offset / pool->stride];
    }
    return NULL;
}

static void report(const struct phase_pool *pool, enum report_event event, const void *object,
                   const struct history *history, struct caller caller, const char *message)
{
    struct fault fault = {.event = event, .address = object, .caller = caller};
    if (history)
        fault.block = (struct history){history->allocated, history->freed, pool->size};
    fault_report(&fault, "%s", message);
    fault_stop();
}

void *pool_get(struct phase_pool *pool, struct caller caller)
{
    struct phase_pool_shelf *shelf = shelf_of(pool);
    if (shelf->top == shelf->bottom && !stock(pool, caller)) {
        errno = ENOMEM;
        return NULL;
    }
    char *object = *--shelf->top;
    if (check_settings.debug) {
        struct history *history = history_of(pool, object);
        if (history->freed && poison_intact(object, pool->size) < pool->size)
            report(pool, REPORT_WRITE_AFTER_FREE, object, history, caller,
                   "the object was written after it was put back");
        *history = (struct history){.allocated = capture(caller, CAPTURE_ALLOCATION), .size = 1};
    }
    return object;
}

static void take_back(const struct phase_pool *pool, void *object, struct history *history, uint32_t freed)
{
    *history = (struct history){.allocated = history->allocated, .freed = freed};
    poison_write(object, pool->size);
}

void pool_put(struct phase_pool *pool, void *object, struct caller caller)
{
    struct phase_pool_shelf *shelf = shelf_of(pool);
    struct history *history = check_settings.debug ? history_of(pool, object) : NULL;
    if (check_settings.debug && !(history && history->allocated)) {
        report(pool, REPORT_INVALID_FREE, object, NULL, caller, "the address is not an object from this pool");
    } else if (history ? !history->size : shelf->top == shelf->limit) {
        report(pool, REPORT_DOUBLE_FREE, object, history, caller,
               history ? "the object is already back in its pool" : "the pool has got back more objects than it holds");
    } else {
        if (history)
            take_back(pool, object, history, capture(caller, CAPTURE_FREE));
        *shelf->top++ = object;
    }
}

void *phase_pool_get_slowly_(struct phase_pool *pool)
{
    return pool_get(pool, CALLER());
}

void phase_pool_put_slowly_(struct phase_pool *pool, void *object)
{
    pool_put(pool, object, CALLER());
}

bool pool_fits(const struct phase_pool *pool, size_t size, size_t alignment)
{
    return size <= max_size(pool->size, 1) && alignment <= pool->alignment;
}

void phase_pool_reset(struct phase_pool *pool)
{
    uint32_t freed = check_settings.debug ? capture(CALLER(), CAPTURE_FREE) : 0;
    for (struct slab *slab = pool->oldest; check_settings.debug && slab; slab = slab->newer)
        for (size_t i = 0; i < slab->count; i++)
            if (slab->histories[i].size)
                take_back(pool, slab->objects + i * pool->stride, &slab->histories[i], freed);
    shelf_of(pool)->top = shelf_of(pool)->bottom;
    pool->fresh = pool->oldest;
    pool->next_fresh = 0;
}

void phase_pool_delete(struct phase_pool *pool)
{
    struct block block;
    if (pool && block_find_live(pool, &block)) {
        for (struct slab *slab = pool->oldest, *newer; slab; slab = newer) {
            newer = slab->newer;
            route_free_outside(slab->objects, CALLER());
            route_free_outside(slab, CALLER());
        }
        route_free_outside(shelf_of(pool)->bottom, CALLER());
    }
    route_free_outside(pool, CALLER());
}
