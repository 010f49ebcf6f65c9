/* What phases cost in memory. Each scene prints by how many KiB the process grew.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyser does not know that a discard frees */
#include "phase_fixture.h"

static long resident_at_start;

static __attribute__((constructor)) void warm_up(void)
{
    phase_end(phase_begin("warm-up"));
    resident_at_start = rss_kib();
}

static void print_growth(void)
{
    printf("%ld\n", rss_kib() - resident_at_start);
}

static size_t number_given(void)
{
    return strtoul(scene_arguments[0], NULL, 10);
}

/* Ten thousand open phases, each with the given number of blocks. */
static void many_open(void)
{
    static struct phase *phases[10000];
    static void *last[COUNT_OF(phases)];
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        phases[i] = phase_begin("connection");
        for (size_t count = number_given(); count; count--)
            last[i] = make_filled(100);
        phase_leave(phases[i]);
    }
    print_growth();
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        void *block = last[i];
        last[i] = NULL;
        CHECK(!block || is_intact(block, 100));
        phase_discard(phase_enter(phases[i]));
        CHECK(!is_live(block));
    }
}

static void many_names(void)
{
    for (int i = 0; i < 1000000; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %d", i);
        phase_mark(name);
        struct phase *phase = phase_begin(name);
        void *survivor = make_filled(24);
        phase_end(phase);
        free(survivor);
    }
    print_growth();
}

static void many_marks(void)
{
    void *previous = NULL;
    for (int frame = 0; frame < 5000000; frame++) {
        phase_mark(frame % 2 ? "update" : "draw");
        free(previous);
        previous = make_filled(24);
    }
    free(previous);
    print_growth();
}

/* Inside a phase if the number given is 1. */
static void churn(void)
{
    static void *slots[20000];
    uint64_t seed = 1;
    struct phase *phase = number_given() ? phase_begin("long") : NULL;
    for (int step = 0; step < 3000000; step++) {
        void **slot = &slots[random_below(&seed, COUNT_OF(slots))];
        size_t largest = step % 500 ? (size_t)64 << step / 300000 % 6 : 100000; /* the usual size drifts */
        free(*slot);
        *slot = make_filled(1 + random_below(&seed, largest));
    }
    print_growth();
    phase_end(phase);
}

struct node {
    struct node *next;
};

static struct node *cache;

static NOINLINE struct node *push(struct node *list)
{
    struct node *node = make_filled(64);
    node->next = list;
    return node;
}

static NOINLINE void remember(void)
{
    cache = push(cache);
}

static void run_job(size_t items)
{
    PHASE_SCOPE(phase, "job");
    struct node *list = NULL;
    for (size_t i = 0; i < items; i++) {
        list = push(list);
        if (i % 100 == 0)
            remember();
    }
    for (struct node *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

/* A job of 128 MB leaves one block in a hundred behind. Mixed with the rest, those would pin every span. */
static void burst(void)
{
    for (int job = 0; job < 20; job++)
        run_job(job == 10 ? 2000000 : 600);
    malloc_trim(0);
    print_growth();
}

/* One stack makes every block, so nothing predicts the one in a hundred that survives. */
static void unpredictable_survivors(void)
{
    for (int job = 0; job < 20000; job++) {
        PHASE_SCOPE(phase, "job");
        struct node *nodes[100];
        for (size_t i = 0; i < COUNT_OF(nodes); i++)
            nodes[i] = push(cache);
        cache = nodes[job % 100];
        for (size_t i = 0; i < COUNT_OF(nodes); i++)
            free(nodes[i] == cache ? NULL : nodes[i]);
    }
    print_growth();
}

static void *use_thread_arenas(void *unused)
{
    memset(phase_alloc(phase_task(), 100000), 1, 100000);
    memset(phase_alloc(phase_temp(), 100000), 1, 100000);
    phase_begin("abandoned");
    free(make_filled(1000));
    return unused;
}

static void many_threads(void)
{
    for (int i = 0; i < 2000; i++)
        on_another_thread(use_thread_arenas, NULL);
    print_growth();
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(many_open), SCENE(many_names), SCENE(many_marks), SCENE(churn), SCENE(burst),
       SCENE(unpredictable_survivors), SCENE(many_threads))
