// Requests served through an explicit interface, in nanoseconds a block. It is libphase's or mimalloc's when that is
// preloaded, the one that INTERFACE names, or else plain malloc.
#include <apr_pools.h>
#include <memory_resource>
#include <mimalloc.h>
#include <obstack.h>

#include "bench.h"
#include "phase.h"

#pragma weak mi_heap_new
#pragma weak mi_heap_malloc
#pragma weak mi_heap_destroy
#pragma weak phase_arena
#pragma weak phase_alloc_aligned
#pragma weak phase_reset
#pragma weak phase_discard
#pragma weak phase_pool_new
#pragma weak phase_pool_delete
#pragma weak phase_pool_get_slowly_
#pragma weak phase_pool_put_slowly_

enum { REQUESTS = 2000, BLOCKS = 1200, SIZES = 4096, OBJECT_SIZE = 48, ROUNDS = 9 };

struct Link {
    Link *next;
};

static uint16_t sizes[SIZES];

template <typename Allocate> static inline Link *serve(int request, Allocate allocate)
{
    const uint16_t *size = sizes + request % (SIZES - BLOCKS);
    Link *list = nullptr;
    for (int i = 0; i < BLOCKS; i++)
        list = new (allocate(size[i])) Link{list};
    keep(list);
    return list;
}

template <typename Get, typename Put> static inline void recycle(Get get, Put put)
{
    for (int request = 0; request < REQUESTS; request++)
        for (Link *link = serve(request, get), *next; link; link = next) {
            next = link->next;
            put(link);
        }
}

static void with_malloc()
{
    recycle(malloc, free);
}

static void with_phase()
{
    phase *arena = phase_arena("request");
    for (int request = 0; request < REQUESTS; request++, phase_reset(arena))
        serve(request, [=](size_t size) { return phase_alloc(arena, size); });
    phase_discard(arena);
}

static void with_mimalloc()
{
    for (int request = 0; request < REQUESTS; request++) {
        mi_heap_t *heap = mi_heap_new();
        serve(request, [=](size_t size) { return mi_heap_malloc(heap, size); });
        mi_heap_destroy(heap);
    }
}

static void with_apr()
{
    apr_pool_t *pool;
    CHECK(apr_pool_initialize() == 0 && apr_pool_create(&pool, nullptr) == 0);
    for (int request = 0; request < REQUESTS; request++, apr_pool_clear(pool))
        serve(request, [=](size_t size) { return apr_palloc(pool, size); });
    apr_pool_terminate();
}

static void with_obstack()
{
    obstack stack;
    obstack_specify_allocation(&stack, 0, 0, malloc, free);
    for (int request = 0; request < REQUESTS; request++) {
        void *start = obstack_alloc(&stack, 0);
        serve(request, [&](size_t size) { return obstack_alloc(&stack, size); });
        obstack_free(&stack, start);
    }
    obstack_free(&stack, nullptr);
}

static void with_pmr()
{
    for (int request = 0; request < REQUESTS; request++) {
        std::pmr::monotonic_buffer_resource arena;
        serve(request, [&](size_t size) { return arena.allocate(size); });
    }
}

static void bump()
{
    uint64_t state = bench_seed();
    for (uint16_t &size : sizes)
        size = 8 + next_random(&state) % (next_random(&state) % 8 ? 56 : 400);
    const char *name = getenv("INTERFACE");
    void (*round)() = phase_arena ? with_phase : mi_heap_new ? with_mimalloc : with_malloc;
    if (name)
        round = strcmp(name, "apr") == 0 ? with_apr : strcmp(name, "pmr") == 0 ? with_pmr : with_obstack;
    print_nanoseconds_each(round, ROUNDS, REQUESTS * BLOCKS);
}

static void pool_of_malloc()
{
    recycle([](size_t) { return malloc(OBJECT_SIZE); }, free);
}

static void pool_of_phase()
{
    phase_pool *objects = phase_pool_new(OBJECT_SIZE, 0, 0);
    recycle([=](size_t) { return phase_pool_get(objects); }, [=](void *object) { phase_pool_put(objects, object); });
    phase_pool_delete(objects);
}

static void pool()
{
    print_nanoseconds_each(phase_pool_new ? pool_of_phase : pool_of_malloc, ROUNDS, REQUESTS * BLOCKS);
}

SCENES(SCENE(bump), SCENE(pool))
