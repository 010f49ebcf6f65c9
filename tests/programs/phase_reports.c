/* Misuse that gets a report, and what reports say about phases.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): deliberate */
#include "phase_fixture.h"

static NOINLINE struct phase *begin_here(void)
{
    return phase_begin("job");
}

static NOINLINE void end_here(struct phase *phase)
{
    phase_end(phase);
}

static NOINLINE struct phase *ended_phase(void)
{
    struct phase *phase = begin_here();
    end_here(phase);
    return phase;
}

static void end_twice(void)
{
    phase_end(ended_phase());
}

static void end_much_later(void)
{
    struct phase *stale = ended_phase();
    for (int i = 0; i < 1000; i++) {
        struct phase *phase = phase_begin("later");
        CHECK(phase != stale);
        phase_end(phase);
    }
    phase_end(stale);
}

static void end_out_of_order(void)
{
    struct phase *outer = phase_begin("outer"), *inner = begin_here();
    end_here(outer);
    phase_end(inner);
}

static void allocate_after_end(void)
{
    CHECK(!phase_alloc(ended_phase(), 8));
}

static void not_a_phase(void)
{
    static char bytes[512] __attribute__((aligned(16)));
    phase_discard((struct phase *)bytes);
}

static void *end_it(void *phase)
{
    phase_end(phase);
    return NULL;
}

static void end_on_another_thread(void)
{
    struct phase *phase = begin_here();
    on_another_thread(end_it, phase);
    phase_end(phase);
}

static void enter_twice(void)
{
    struct phase *phase = begin_here();
    CHECK(!phase_enter(phase));
    phase_end(phase);
}

static void switch_to_arena(void)
{
    struct phase *arena = phase_arena("job");
    phase_switch(arena);
    CHECK(!phase_current());
    phase_end(arena);
}

static void end_inside_left(void)
{
    struct phase *outer = phase_begin("outer"), *inner = begin_here();
    phase_leave(outer);
    phase_end(inner);
    phase_end(outer);
}

static void end_as_cleanup(void *phase)
{
    phase_end(phase);
}

static void cleanup_ends_its_phase(void)
{
    struct phase *phase = begin_here();
    phase_defer(phase, end_as_cleanup, phase);
    phase_end(phase);
}

static void cleanup_ends_outer_phase(void)
{
    struct phase *outer = phase_begin("outer"), *inner = begin_here();
    phase_defer(inner, end_as_cleanup, outer);
    phase_end(inner);
    phase_end(outer);
}

static void cleanup_ends_rewinding_arena(void)
{
    struct phase *arena = phase_arena("job");
    struct phase_point start = phase_save(arena);
    phase_defer(arena, end_as_cleanup, arena);
    phase_rewind(start);
    phase_end(arena);
}

static void rewind_forwards(void)
{
    struct phase *arena = phase_arena("job");
    struct phase_point start = phase_save(arena);
    keep(phase_alloc(arena, 100));
    struct phase_point later = phase_save(arena);
    phase_rewind(start);
    phase_rewind(later);
    phase_end(arena);
}

static void free_discarded(void)
{
    struct phase *phase = begin_here();
    void *block = make_block(strtoul(scene_arguments[0], NULL, 10));
    phase_discard(phase);
    second_free(block);
}

static void free_twice_inside(void)
{
    PHASE_SCOPE(phase, "job");
    void *block = make_block(48);
    first_free(block);
    second_free(block);
}

static void free_arena_memory(void)
{
    PHASE_SCOPE(phase, "job");
    second_free(phase_alloc(phase, 48));
}

static NOINLINE void offend(void)
{
    free(make_filled(77));
}

static NOINLINE void grow_scratch(void)
{
    PHASE_SCOPE_TEMP(scratch);
    keep(phase_alloc(scratch, 100000));
}

static void forbidden(void)
{
    static char buffer[4096];
    PHASE_SCOPE(audio, "audio");
    CHECK(phase_reserve(audio, MIB));
    phase_forbid(audio, true);
    keep(phase_alloc(audio, 100000));
    {
        PHASE_SCOPE_ENTER(phase_arena_in(buffer, sizeof buffer));
        free(make_filled(24));
    }
    for (volatile int i = 0; i < 100; i++) {
        PHASE_SCOPE(inner, "inner");
        offend();
    }
    grow_scratch();
    phase_forbid(audio, false);
    free(make_filled(24));
}

static void *volatile cache;

static void leak_and_survivor(void)
{
    struct phase *phase = phase_begin(scene_arguments[0]);
    lose_block(100);
    cache = make_block(200);
    phase_end(phase);
}

static void marks(void)
{
    phase_mark("load");
    cache = make_block(200);
    phase_mark("serve");
    lose_block(100);
    scrub_stack();
    CHECK(phase_report() == 1);
}

static NOINLINE void lose_open_phase(void)
{
    struct phase *phase = begin_here();
    for (int i = 0; i < 10; i++)
        lose_block(100);
    phase_leave(phase);
}

static void exit_in_discarding_scope(void)
{
    PHASE_SCOPE_DISCARD(phase, "job");
    lose_block(100);
    scrub_stack();
    exit(0);
}

static void exit_in_phase(void)
{
    begin_here();
    lose_block(100);
}

static bool watching = true;

static void *discard_repeatedly(void *unused)
{
    while (__atomic_load_n(&watching, __ATOMIC_RELAXED)) {
        PHASE_SCOPE_DISCARD(phase, "job");
        for (int i = 0; i < 200; i++)
            keep(make_block(i % 2 ? 20000 : 100000));
    }
    return unused;
}

static void reports_during_discards(void)
{
    pthread_t thread = start_thread(discard_repeatedly, NULL);
    for (int i = 0; i < 300; i++)
        CHECK(phase_report() == 0);
    __atomic_store_n(&watching, false, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

static void usage(void)
{
    for (int i = 0; i < 10; i++) {
        PHASE_SCOPE_DISCARD(phase, "request");
        for (volatile int j = 0; j < 3; j++)
            keep(make_block(1000));
    }
    phase_mark("later");
    free(make_filled(77));
    struct phase *arena = phase_arena("scratch");
    keep(phase_alloc(arena, 50000));
    phase_end(arena);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(end_twice), SCENE(end_much_later), SCENE(end_out_of_order), SCENE(allocate_after_end), SCENE(not_a_phase),
       SCENE(end_on_another_thread), SCENE(enter_twice), SCENE(switch_to_arena), SCENE(end_inside_left),
       SCENE(cleanup_ends_its_phase), SCENE(cleanup_ends_outer_phase), SCENE(cleanup_ends_rewinding_arena),
       SCENE(rewind_forwards), SCENE(free_discarded), SCENE(free_twice_inside), SCENE(free_arena_memory),
       SCENE(forbidden), SCENE(leak_and_survivor), SCENE(marks), SCENE(lose_open_phase),
       SCENE(exit_in_discarding_scope), SCENE(exit_in_phase), SCENE(reports_during_discards), SCENE(usage))
