/* Each call on a phase does what phase.h says. Every scene checks itself, and leaves nothing behind.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyser does not know that a discard frees */
#include "phase_fixture.h"

#include <setjmp.h>

/* Often enough for libphase to learn which stacks survive, and to place their blocks apart. */
enum { ROUNDS = 40 };

#define EACH_SIZE(size) \
    for (size_t turn = 0, size; (size) = sizes[turn % COUNT_OF(sizes)], turn < ROUNDS * COUNT_OF(sizes); turn++)

static void end_spares_blocks(void)
{
    EACH_SIZE (size) {
        struct phase *phase = phase_begin("job");
        CHECK(phase && phase_current() == phase);
        void *block = make_filled(size);
        phase_end(phase);
        CHECK(!phase_current() && is_intact(block, size));
        free(block);
    }
}

/* The same stack first survives, and is then discarded from wherever that has put it. */
static void discard_releases_blocks(void)
{
    EACH_SIZE (size) {
        void *before = make_filled(size);
        struct phase *phase = phase_begin("job");
        void *blocks[] = {make_filled(size), calloc(size, 1), aligned_alloc(256, size), realloc(NULL, size)};
        CHECK(is_all(blocks[1], size, 0) && (uintptr_t)blocks[2] % 256 == 0);
        bool discard = turn % 5 > 2;
        (discard ? phase_discard : phase_end)(phase);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            CHECK(is_live(blocks[i]) == !discard);
            free(discard ? NULL : blocks[i]);
        }
        CHECK(is_intact(before, size));
        free(before);
    }
}

static void huge_blocks(void)
{
    struct phase *phase = phase_begin("job");
    char *dropped = malloc(33 * MIB), *kept = malloc(33 * MIB);
    CHECK(dropped && kept && phase_keep(kept));
    phase_discard(phase);
    CHECK(!is_live(dropped) && is_live(kept));
    free(kept);
}

static void reset_stays_open(void)
{
    struct phase *phase = phase_begin("frame");
    EACH_SIZE (size) {
        void *block = make_filled(size);
        memset(phase_alloc(phase, size), 1, size);
        phase_reset(phase);
        CHECK(phase_current() == phase && !is_live(block));
    }
    phase_switch(NULL);
    phase_reset(phase);
    CHECK(!phase_current());
    phase_end(phase);
}

static void survivors_pass_outwards(void)
{
    EACH_SIZE (size) {
        struct phase *outer = phase_begin("outer"), *inner = phase_begin("inner");
        void *survivor = make_filled(size);
        phase_end(inner);
        CHECK(phase_current() == outer);
        inner = phase_begin("inner");
        void *dropped = make_filled(size);
        phase_discard(inner);
        CHECK(!is_live(dropped) && is_intact(survivor, size));
        phase_discard(outer);
        CHECK(!is_live(survivor));
    }
}

static void deep_nesting(void)
{
    enum { DEPTH = 2000 };
    struct phase *outermost = phase_begin("outermost");
    void *blocks[DEPTH];
    for (size_t i = 0; i < DEPTH; i++) {
        CHECK(phase_begin("inner"));
        blocks[i] = make_filled(24);
    }
    phase_discard(outermost);
    for (size_t i = 0; i < DEPTH; i++)
        CHECK(!is_live(blocks[i]));
}

static void switching(void)
{
    EACH_SIZE (size) {
        struct phase *outer = phase_begin("outer"), *inner = phase_begin("inner");
        CHECK(phase_switch(outer) == inner);
        void *in_outer = make_filled(size);
        CHECK(phase_switch(NULL) == outer && !phase_current());
        void *outside = make_filled(size);
        phase_switch(inner);
        void *in_inner = make_filled(size);
        phase_discard(inner);
        CHECK(!is_live(in_inner) && is_intact(in_outer, size));
        phase_discard(outer);
        CHECK(!is_live(in_outer) && is_intact(outside, size));
        free(outside);
    }
}

static void keeping(void)
{
    EACH_SIZE (size) {
        struct phase *outer = phase_begin("outer"), *inner = phase_begin("inner");
        void *kept = make_filled(size), *dropped = make_filled(size), *grown = make_filled(size);
        CHECK(phase_keep(kept) && phase_keep(grown) && phase_keep(NULL));
        CHECK(!phase_keep(phase_alloc(inner, size)));
        grown = realloc(grown, 3 * size + 16);
        phase_discard(inner);
        CHECK(is_intact(kept, size) && is_intact(grown, size) && !is_live(dropped));
        CHECK(phase_keep(grown));
        phase_discard(outer);
        CHECK(!is_live(kept) && is_intact(grown, size));
        free(grown);
    }
}

static void *grow(void *block)
{
    return realloc(block, 2 * malloc_usable_size(block) + 16);
}

static void *release(void *block)
{
    free(block);
    return NULL;
}

static void realloc_keeps_the_owner(void)
{
    EACH_SIZE (size) {
        void *outside = make_filled(size);
        struct phase *outer = phase_begin("outer");
        void *here = make_filled(size), *there = make_filled(size), *freed = make_filled(size);
        struct phase *inner = phase_begin("inner");
        outside = grow(outside);
        here = grow(here);
        there = on_another_thread(grow, there);
        on_another_thread(release, freed);
        phase_discard(inner);
        CHECK(is_intact(here, size) && is_intact(there, size));
        bool discard = turn % 5 > 1;
        (discard ? phase_discard : phase_end)(outer);
        CHECK(is_intact(outside, size) && is_live(here) == !discard && is_live(there) == !discard);
        free(outside);
        free(discard ? NULL : here);
        free(discard ? NULL : there);
    }
}

static void *work_inside(void *phase)
{
    CHECK(phase_enter(phase) == phase);
    void *block = make_filled(24);
    phase_leave(phase);
    CHECK(!phase_current());
    return (void *)~(uintptr_t)block; /* a thread's result stays in its descriptor, where it would be an escape */
}

static void *made_on_another_thread(void *(*run)(void *), struct phase *phase)
{
    return (void *)~(uintptr_t)on_another_thread(run, phase);
}

static void moving_between_threads(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct phase *host = phase_begin("host"), *request = phase_begin("request"), *step = phase_begin("step");
        void *first = make_filled(24);
        phase_leave(request);
        CHECK(phase_current() == host);
        phase_discard(host);
        void *second = made_on_another_thread(work_inside, request);
        CHECK(is_intact(first, 24) && is_intact(second, 24));
        if (round % 2) {
            phase_enter(request);
            CHECK(phase_current() == step);
        }
        phase_discard(request);
        CHECK(!phase_current() && !is_live(first) && !is_live(second));
    }
}

static void *exit_inside(void *entered)
{
    phase_enter(entered);
    phase_begin("abandoned");
    pthread_exit((void *)~(uintptr_t)make_filled(24));
}

static void thread_exit(void)
{
    void *block = made_on_another_thread(exit_inside, NULL);
    CHECK(is_intact(block, 24));
    free(block);

    struct phase *request = phase_arena("request");
    block = made_on_another_thread(exit_inside, request);
    CHECK(is_intact(block, 24));
    phase_discard(request);
    CHECK(!is_live(block));
}

static void long_jump(void)
{
    static jmp_buf recovery;
    struct phase *outer = phase_begin("outer");
    void *volatile block = NULL;
    if (!setjmp(recovery)) {
        phase_begin("inner");
        block = make_filled(24);
        longjmp(recovery, 1);
    }
    phase_end(outer);
    CHECK(!phase_current() && is_intact(block, 24));
    free(block);
}

static void forking(void)
{
    struct phase *phase = phase_begin("job");
    void *block = make_filled(24);
    pid_t child = fork();
    CHECK(phase_current() == phase && is_intact(block, 24));
    void *later = make_filled(24);
    phase_discard(phase);
    CHECK(!is_live(block) && !is_live(later));
    if (child)
        expect_success(child);
}

static char trail[16];

static void note(void *letter)
{
    trail[strlen(trail)] = *(char *)letter;
}

static void deferring(void)
{
    struct phase *outer = phase_begin("outer");
    CHECK(phase_defer(outer, note, "x"));
    phase_reset(outer);
    CHECK(phase_defer(outer, note, "d") && phase_defer(outer, note, phase_strdup(outer, "c")));
    struct phase_point point = phase_save(outer);
    CHECK(phase_defer(outer, note, "y"));
    phase_rewind(point);
    struct phase *inner = phase_begin("inner");
    CHECK(phase_defer(inner, note, strdup("b")) && phase_defer(inner, note, "a"));
    phase_discard(outer);
    CHECK(strcmp(trail, "xyabcd") == 0);
}

static void budgeting(void)
{
    struct phase *outer = phase_begin("outer");
    void *early = make_filled(1000);
    phase_budget(outer, 10000);
    struct phase *inner = phase_begin("inner");
    void *block = make_filled(9000);
    CHECK_FAILS(malloc(1), ENOMEM);
    CHECK_FAILS(phase_alloc(inner, 1), ENOMEM);
    CHECK_FAILS(realloc(block, 9001), ENOMEM);
    CHECK(is_intact(block, 9000));
    on_another_thread(release, early);
    CHECK((block = realloc(block, 10000)));
    CHECK(!on_another_thread(grow, block));
    phase_end(inner);
    CHECK_FAILS(calloc(1, 1), ENOMEM);
    phase_reset(outer);
    CHECK(phase_alloc(outer, 6000) && malloc(4000));
    CHECK_FAILS(malloc(1), ENOMEM);
    phase_budget(outer, SIZE_MAX);
    CHECK(malloc(MIB));
    /* A buffer that grows by small steps is counted at each, but not copied at each. */
    phase_reset(outer);
    phase_budget(outer, 4 * MIB);
    size_t moves = 0;
    void *buffer = NULL;
    for (size_t size = 4096; size <= 4 * MIB; size += 4096) {
        uintptr_t before = (uintptr_t)buffer;
        CHECK((buffer = realloc(buffer, size)));
        moves += (uintptr_t)buffer != before;
    }
    CHECK(moves < 64);
    CHECK_FAILS(realloc(buffer, 4 * MIB + 1), ENOMEM);
    phase_discard(outer);
}

static void measuring(void)
{
    struct phase_summary summary;
    for (int round = 0; round < ROUNDS; round++) {
        struct phase *phase = phase_begin("measured");
        phase_measure(phase, &summary);
        free(make_filled(5000));
        struct phase *inner = phase_begin("inner");
        void *survivor = make_filled(24);
        phase_end(inner);
        CHECK(phase_alloc(phase, 100));
        phase_end(phase);
        CHECK(summary.allocated_blocks == 3 && summary.allocated_bytes == 5124 && summary.peak_bytes == 5000);
        CHECK(summary.survivor_blocks == 1 && summary.survivor_bytes == 24);
        free(survivor);
    }
    struct phase *tidy = phase_begin("tidy");
    phase_measure(tidy, &summary);
    free(make_filled(24));
    phase_end(tidy);
    CHECK(summary.allocated_blocks == 1 && summary.survivor_blocks == 0);
}

static void *leave_discarding_scope(int way)
{
    for (;;) {
        PHASE_SCOPE_DISCARD(phase, "scoped");
        void *block = make_filled(24);
        if (way == 0)
            return block;
        if (way == 1)
            break;
        goto out;
    }
out:
    return NULL;
}

static void scopes(void)
{
    for (int way = 0; way < 3; way++)
        CHECK(!is_live(leave_discarding_scope(way)) && !phase_current());
    void *block;
    {
        PHASE_SCOPE(phase, "scoped");
        CHECK(phase_current() == phase);
        block = make_filled(24);
    }
    CHECK(!phase_current() && is_intact(block, 24));
    free(block);
}

static void null_phases(void)
{
    phase_end(NULL);
    phase_discard(NULL);
    phase_reset(NULL);
    phase_leave(NULL);
    phase_mark(NULL);
    CHECK(!phase_enter(NULL) && !phase_reserve(NULL, 1) && !phase_defer(NULL, note, "x") && !phase_strdup(NULL, "x"));
    phase_end(phase_begin(NULL));
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(end_spares_blocks), SCENE(discard_releases_blocks), SCENE(huge_blocks), SCENE(reset_stays_open),
       SCENE(survivors_pass_outwards), SCENE(deep_nesting), SCENE(switching), SCENE(keeping),
       SCENE(realloc_keeps_the_owner), SCENE(moving_between_threads), SCENE(thread_exit), SCENE(long_jump),
       SCENE(forking), SCENE(deferring), SCENE(budgeting), SCENE(measuring), SCENE(scopes), SCENE(null_phases))
