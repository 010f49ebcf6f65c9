#include "workload.h"

#include "phase_fixture.h"
#include "verify.h"

enum { THREADS = 3, STEPS = 3000, SLOTS = 512, DEPTH_MAX = 5, PARKED = 8, OBJECTS = 32, OBJECT_SIZE = 40 };

struct record {
    char *start;
    size_t size, byte;
    struct phase *owner;
    bool bumped; /* from phase_alloc */
    bool kept, was_kept;
};

static struct slot {
    pthread_mutex_t lock;
    struct record block;
} slots[SLOTS];

/* Phases that were left, for any thread to enter. */
static struct phase *parked[PARKED];
static pthread_barrier_t half_way;

struct worker {
    uint64_t seed;
    struct level {
        struct phase *phase, *enclosing;
        bool entered;
    } stack[DEPTH_MAX];
    size_t depth;
    struct phase_pool *pool;
    void *objects[OBJECTS];
};

static __thread struct worker self;

static size_t pick(size_t bound)
{
    return random_below(&self.seed, bound);
}

static size_t pick_size(void)
{
    return 1 + pick(pick(8) ? 128 : pick(16) ? 2000 : pick(16) ? 70000 : MIB);
}

static void check_contents(const struct record *block)
{
    CHECK(is_all(block->start, block->size, block->byte));
}

/* A budget may refuse any allocation. */
static bool succeeded(const void *start)
{
    CHECK(start ? (uintptr_t)start % 16 == 0 : errno == ENOMEM);
    return start;
}

static void fill(struct record *block, char *start, size_t size)
{
    block->start = start;
    block->size = size;
    block->byte = pick(256);
    memset(start, (int)block->byte, size);
}

static void allocate(struct record *block)
{
    struct phase *owner = phase_current();
    size_t size = pick_size(), alignment = pick(8) ? 0 : (size_t)16 << pick(10);
    bool bumped = owner && !pick(8), zero = !bumped && !alignment && !pick(4);
    char *start = !bumped     ? host_allocate(size, alignment, zero, pick(1000))
                  : alignment ? phase_alloc_aligned(owner, size, alignment)
                              : phase_alloc(owner, size);
    if (!succeeded(start))
        return;
    CHECK((!alignment || (uintptr_t)start % alignment == 0) && (!zero || is_all(start, size, 0)));
    *block = (struct record){.owner = owner, .bumped = bumped};
    fill(block, start, size);
}

static void release(struct record *block)
{
    check_contents(block);
    host_free(block->bumped ? NULL : block->start);
    *block = (struct record){0};
}

static void resize(struct record *block)
{
    size_t size = pick(2) ? pick_size() : block->size + pick(64);
    char *start = host_resize(block->start, size);
    if (succeeded(start)) {
        CHECK(is_all(start, size < block->size ? size : block->size, block->byte));
        fill(block, start, size);
    }
}

static void use_slot(struct slot *slot)
{
    struct record *block = &slot->block;
    pthread_mutex_lock(&slot->lock);
    if (!block->start)
        allocate(block);
    else if (block->bumped || pick(3))
        release(block);
    else if (block->owner && block->owner == phase_current() && !pick(3))
        CHECK((block->kept = phase_keep(block->start)));
    else
        resize(block);
    pthread_mutex_unlock(&slot->lock);
}

/* Tells the model first, so that the real ending races with other threads' use of the survivors. */
static void hand_over(struct level level, bool discard)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        struct record *block = &slot->block;
        pthread_mutex_lock(&slot->lock);
        if (!block->start || block->owner != level.phase) {
            /* not this phase's */
        } else if (!block->bumped && (!discard || block->kept)) {
            block->owner = level.enclosing;
            block->was_kept |= block->kept;
            block->kept &= !discard;
        } else if (block->was_kept) {
            release(block); /* a realloc that raced with the last discard may have carried the exemption over */
        } else {
            check_contents(block);
            *block = (struct record){0};
        }
        pthread_mutex_unlock(&slot->lock);
    }
}

/* Leaves to libphase the ending of the begun phases above `depth`. */
static void abandon_down_to(size_t depth)
{
    while (self.depth > depth && !self.stack[self.depth - 1].entered)
        hand_over(self.stack[--self.depth], false);
}

static void finish(size_t ending)
{
    static void (*const endings[])(struct phase *) = {phase_end, phase_discard, phase_reset};
    struct level level = self.stack[self.depth - 1];
    hand_over(level, endings[ending] != phase_end);
    self.depth -= endings[ending] != phase_reset;
    endings[ending](level.phase);
}

static void enter(struct phase *phase)
{
    if (phase)
        self.stack[self.depth++] = (struct level){phase_enter(phase), NULL, true};
}

static void trade(struct phase *left)
{
    enter(__atomic_exchange_n(&parked[pick(PARKED)], left, __ATOMIC_ACQ_REL));
}

static void open_phase(void)
{
    static const char *const names[] = {"request", "frame", "parse"};
    struct phase *enclosing = phase_current();
    if (pick(4))
        self.stack[self.depth++] = (struct level){phase_begin(names[pick(COUNT_OF(names))]), enclosing, false};
    else if (pick(4))
        trade(NULL);
    else
        enter(phase_arena("arena"));
}

static void check_arena_text(void *text)
{
    CHECK(strcmp(text, "text") == 0);
}

static void change_phase(void)
{
    struct phase *top = self.depth ? self.stack[self.depth - 1].phase : NULL;
    size_t choice = pick(20), level = pick(self.depth + 1);
    if (!top || (choice < 7 && self.depth < DEPTH_MAX)) {
        open_phase();
    } else if (choice < 13) {
        abandon_down_to(pick(4) || !level ? self.depth : level);
        finish(pick(3));
    } else if (choice < 15) {
        self.depth--;
        phase_leave(top);
        trade(top);
    } else if (choice < 17) {
        phase_switch(level ? self.stack[level - 1].phase : NULL);
    } else if (choice < 18) {
        char *text = phase_strdup(top, "text");
        CHECK(!succeeded(text) || phase_defer(top, check_arena_text, text));
    } else if (choice < 19) {
        CHECK(phase_reserve(top, pick_size()));
    } else {
        phase_budget(top, pick(2) ? SIZE_MAX : 100 * KIB);
    }
}

static void use_own_allocators(void)
{
    PHASE_SCOPE_TEMP(scratch);
    size_t size = pick_size(), number = pick(OBJECTS);
    char *text = memset(phase_alloc(pick(8) ? scratch : phase_task(), size), 0xaa, size);
    void **object = &self.objects[number];
    if (*object) {
        CHECK(is_all(*object, OBJECT_SIZE, number));
        phase_pool_put(self.pool, *object);
    }
    *object = *object ? NULL : memset(phase_pool_get(self.pool), (int)number, OBJECT_SIZE);
    CHECK(is_all(text, size, 0xaa));
}

static void pause_to_verify(void)
{
    verify_prepare_thread();
    int role = pthread_barrier_wait(&half_way);
    CHECK(role != PTHREAD_BARRIER_SERIAL_THREAD || verify_heaps());
    pthread_barrier_wait(&half_way);
}

static void *work(void *seed)
{
    self = (struct worker){.seed = (uintptr_t)seed, .pool = phase_pool_new(OBJECT_SIZE, 0, 0)};
    size_t steps_a_change = (size_t)8 << pick(6);
    for (int step = 0; step < STEPS; step++) {
        use_slot(&slots[pick(SLOTS)]);
        if (!pick(steps_a_change))
            change_phase();
        if (!pick(50))
            use_own_allocators();
        if (!pick(500))
            host_disturb(pick(1000));
        if (step == STEPS / 2)
            pause_to_verify();
    }
    phase_pool_delete(self.pool);
    /* The thread exits inside those that it began. */
    for (size_t level = 0; level < self.depth; level++)
        while (level < self.depth && self.stack[level].entered)
            finish(pick(2));
    abandon_down_to(0);
    self = (struct worker){0};
    return NULL;
}

void workload_run_round(uint64_t seed)
{
    pthread_t threads[THREADS];
    CHECK(pthread_barrier_init(&half_way, NULL, THREADS + 1) == 0);
    for (uint64_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(work, (void *)((seed * THREADS + i) * 2 * 0x9e3779b97f4a7c15 + 1));
    pause_to_verify();
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    pthread_barrier_destroy(&half_way);
}

void workload_free_in_child(void)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        if (pthread_mutex_trylock(&slot->lock) == 0)
            release(&slot->block);
}

void workload_clean_up(void)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        release(&slot->block);
    for (size_t i = 0; i < PARKED; i++)
        phase_end(__atomic_exchange_n(&parked[i], NULL, __ATOMIC_ACQ_REL));
    verify_prepare_thread();
    CHECK(verify_heaps());
}
