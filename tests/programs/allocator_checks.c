/* The explicit allocators' edges, and what the checks see of them.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): deliberate */
#include "phase_fixture.h"

#include <sys/resource.h>

static void forms(void)
{
    struct phase *arena = phase_arena("arena");
    CHECK_FAILS(phase_alloc_array(arena, SIZE_MAX / 2 + 2, 2), ENOMEM);
    CHECK_FAILS(phase_alloc_zeroed(arena, 2, SIZE_MAX / 2 + 2), ENOMEM);
    CHECK_FAILS(phase_alloc_aligned(arena, 8, 24), EINVAL);
    CHECK_FAILS(phase_alloc_aligned(arena, 8, (size_t)1 << 63), ENOMEM);
    CHECK(phase_alloc(arena, 0) != phase_alloc(arena, 0) && phase_alloc_array(arena, 10, 10));
    CHECK_FAILS(phase_alloc(arena, SIZE_MAX), ENOMEM);
    CHECK((uintptr_t)phase_alloc_aligned(arena, 1, 4 * MIB) % (4 * MIB) == 0);
    CHECK(strcmp(phase_strdup(arena, "text"), "text") == 0 && strcmp(phase_strndup(arena, "text", 2), "te") == 0);
    CHECK(strcmp(phase_format(arena, "%s %d", "a", 1), "a 1") == 0);
    phase_end(arena);

    char small[PHASE_ARENA_OVERHEAD - 1];
    CHECK_FAILS(phase_arena_in(small, sizeof small), ENOMEM);
    CHECK_FAILS(phase_pool_new(8, 24, 0), EINVAL);
    CHECK_FAILS(phase_pool_new(SIZE_MAX / 4, 0, 8), ENOMEM);
    phase_pool_delete(NULL);
}

static void releasing_below_a_point(void)
{
    struct phase_allocator from = phase_arena_allocator(phase_temp());
    void *block = phase_allocate(from, 100, 8);
    {
        PHASE_SCOPE_TEMP(scratch);
        phase_release(from, block, 100, 8);
        CHECK(phase_alloc(scratch, 100) != block);
    }
    void *newest = phase_allocate(from, 100, 8);
    CHECK(phase_resize(from, newest, 100, 200, 8) == newest);
    phase_release(from, newest, 200, 8);
    CHECK(phase_allocate(from, 8, 8) == newest);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void *use_own_arenas(void *flag)
{
    char *text = phase_strdup(phase_temp(), "outer"), *inner;
    {
        PHASE_SCOPE_TEMP(scratch);
        inner = phase_alloc(scratch, 100);
        memset(phase_alloc(scratch, MIB), 1, MIB);
    }
    CHECK(phase_alloc(phase_temp(), 100) == inner && strcmp(text, "outer") == 0);
    phase_reset(phase_temp());
    CHECK(phase_alloc(phase_temp(), 1) == text);

    CHECK(phase_task() != phase_temp() && phase_defer(phase_task(), set_flag, flag));
    PHASE_SCOPE_ENTER(phase_task());
    make_filled(100);
    return NULL;
}

static void thread_arenas(void)
{
    bool task_ended = false;
    char *mine = phase_strdup(phase_temp(), "main");
    on_another_thread(use_own_arenas, &task_ended);
    CHECK(task_ended && strcmp(mine, "main") == 0);
}

static void malloc_sent_to_buffer(void)
{
    char buffer[8192], *text;
    struct phase *arena = phase_arena_in(buffer, sizeof buffer);
    {
        PHASE_SCOPE_ENTER(arena);
        CHECK(asprintf(&text, "%200d", 1) == 200 && text > buffer && text < buffer + sizeof buffer);
        CHECK(malloc_usable_size(text) == 201 && !phase_keep(text));
        CHECK_FAILS(malloc(sizeof buffer), ENOMEM);
        char *aligned = aligned_alloc(1024, 1);
        CHECK((uintptr_t)aligned % 1024 == 0 && is_all(calloc(100, 1), 100, 0));
        CHECK(fclose(fopen("/dev/null", "r")) == 0);
    }
    free(make_filled(sizeof buffer));
    free(text);
    phase_end(arena);
}

static void ending_spares_blocks_in_buffer(void)
{
    char buffer[1024];
    for (int discard = 0; discard < 2; discard++) {
        struct phase *arena = phase_enter(phase_arena_in(buffer, sizeof buffer));
        void *grown = make_filled(24), *freed = make_filled(100);
        (discard ? phase_discard : phase_end)(arena);
        CHECK(is_live(grown) == !discard && is_live(freed) == !discard);
        if (discard)
            break;
        CHECK(is_intact(freed, 100) && (grown = realloc(grown, 5000)) && is_intact(grown, 24));
        free(freed);
        free(grown);
    }
}

static void reserving(void)
{
    struct rusage before, after;
    PHASE_SCOPE_DISCARD(phase, "frame");
    CHECK_FAILS(phase_reserve(phase, SIZE_MAX), ENOMEM);
    CHECK(phase_reserve(phase, 16 * MIB));
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < 8000; i++)
        CHECK(make_filled(1000) && memset(phase_alloc(phase, 1000), 1, 1000));
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_minflt - before.ru_minflt < 200); /* of 4,000 pages; libphase's own tables still grow */
}

static void *volatile roots[5];
static char static_buffer[1024];

static NOINLINE void hold_in(void *place)
{
    *(void **)place = make_block(100);
}

static void pointers_held(void)
{
    struct phase *arena = roots[0] = phase_arena("arena");
    struct phase_pool *pool = roots[1] = phase_pool_new(8, 0, 0);
    for (int i = 0; i < 1000; i++) {
        hold_in(phase_alloc(arena, 200));
        hold_in(phase_pool_get(pool));
    }
    hold_in(phase_alloc(phase_arena_in(static_buffer, sizeof static_buffer), 8));
    hold_in(phase_alloc(phase_temp(), 8));
    hold_in(phase_alloc(phase_task(), 8));
    hold_in(roots[2] = phase_allocate(phase_page_allocator(), 8, 8));
    hold_in(roots[3] = phase_allocate(phase_heap_allocator(), 8, 8));
}

static NOINLINE void lose_arena(void)
{
    struct phase *arena = phase_arena("forgotten");
    for (int i = 0; i < 1000; i++)
        hold_in(phase_alloc(arena, 200));
    PHASE_SCOPE_ENTER(arena);
    lose_block(100);
}

static NOINLINE void lose_pool(void)
{
    struct phase_pool *pool = phase_pool_new(64, 0, 0);
    for (int i = 0; i < 1000; i++)
        hold_in(phase_pool_get(pool));
}

static NOINLINE void *get_object(struct phase_pool *pool)
{
    return phase_pool_get(pool);
}

static NOINLINE void first_put(struct phase_pool *pool, void *object)
{
    phase_pool_put(pool, object);
}

static void puts_twice(void)
{
    struct phase_pool *pool = phase_pool_new(64, 0, 0);
    void *object = get_object(pool);
    keep(phase_pool_get(pool));
    first_put(pool, object);
    phase_pool_put(pool, object);
}

static void puts_stranger(void)
{
    phase_pool_put(phase_pool_new(64, 0, 0), make_block(64));
}

static void writes_after_put(void)
{
    struct phase_pool *pool = phase_pool_new(64, 0, 0);
    volatile char *object = get_object(pool);
    first_put(pool, (void *)object);
    object[10] = 0;
    keep(phase_pool_get(pool));
}

static void reads_rewound(void)
{
    char *blocks[100];
    {
        PHASE_SCOPE_TEMP(scratch);
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            blocks[i] = memset(phase_alloc(scratch, 500), 1, 500);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        CHECK(is_all(blocks[i], 500, 0xdf));
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(forms), SCENE(releasing_below_a_point), SCENE(thread_arenas), SCENE(malloc_sent_to_buffer),
       SCENE(ending_spares_blocks_in_buffer), SCENE(reserving), SCENE(pointers_held), SCENE(lose_arena),
       SCENE(lose_pool), SCENE(puts_twice), SCENE(puts_stranger), SCENE(writes_after_put), SCENE(reads_rewound))
