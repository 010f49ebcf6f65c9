/* Every explicit allocator against a simple model: allocator_model SCENE SEED.
 *
 * The model is a table of blocks. Each must be aligned, overlap no other, keep its contents, and respect its
 * allocator's limits. */
#include "phase_fixture.h"

enum { STEPS = 6000, SLOTS = 200, POINTS = 8 };

struct entry {
    char *start;
    size_t size, alignment, byte;
};

static struct entry model[SLOTS];
static uint64_t seed;

/* What an allocator is asked for, and what it promises. */
struct terms {
    size_t size_max, alignment_max;
    size_t capacity;   /* in blocks: it fails exactly when this many are out; 0 for no limit */
    bool may_run_out;  /* at a point that the model does not predict */
    const char *floor; /* if set, blocks lie from here to `ceiling` */
    const char *ceiling;
    void (*audit)(size_t blocks, size_t bytes);
};

static size_t pick(size_t bound)
{
    if (!seed)
        seed = 2 * strtoull(scene_arguments[0], NULL, 10) * 0x9e3779b97f4a7c15 + 1;
    return random_below(&seed, bound);
}

/* Mostly small, and often equal. */
static size_t pick_size(size_t most)
{
    size_t size = pick(4) ? 8 * pick(8) + pick(2) : pick((size_t)1 << pick(19));
    return size < most ? size : most;
}

static size_t pick_alignment(size_t most)
{
    size_t alignment = pick(4) ? 8 : (size_t)1 << pick(15);
    return alignment < most ? alignment : most;
}

static void admit(struct entry *entry, char *start, size_t size, size_t alignment, const struct terms *terms)
{
    CHECK((uintptr_t)start % alignment == 0);
    CHECK(!terms->floor || (start >= terms->floor && start + size <= terms->ceiling));
    for (const struct entry *other = model; other < model + SLOTS; other++)
        CHECK(other == entry || !other->start || start + size + !size <= other->start ||
              other->start + other->size + !other->size <= start);
    *entry = (struct entry){start, size, alignment, pick(256)};
    memset(start, (int)entry->byte, size);
}

static void release(struct phase_allocator from, struct entry *entry)
{
    CHECK(is_all(entry->start, entry->size, entry->byte));
    phase_release(from, entry->start, entry->size, entry->alignment);
    *entry = (struct entry){0};
}

static size_t count_out(size_t *bytes)
{
    size_t blocks = *bytes = 0;
    for (const struct entry *entry = model; entry < model + SLOTS; entry++) {
        blocks += entry->start != NULL;
        *bytes += entry->start ? entry->size + !entry->size : 0;
    }
    return blocks;
}

static void exercise(struct phase_allocator from, struct terms terms)
{
    size_t bytes, successes = 0;
    for (int step = 0; step < STEPS; step++) {
        struct entry *entry = &model[pick(SLOTS)];
        size_t size = pick_size(terms.size_max), out = count_out(&bytes);
        if (terms.audit)
            terms.audit(out, bytes);
        if (entry->start && pick(2)) {
            release(from, entry);
            continue;
        }
        size_t alignment = entry->start ? entry->alignment : pick_alignment(terms.alignment_max);
        bool full = !entry->start && terms.capacity && out == terms.capacity;
        errno = 0;
        char *start = phase_resize(from, entry->start, entry->size, size, alignment);
        CHECK(start ? !full : errno == ENOMEM && (full || terms.may_run_out));
        if (!start)
            continue;
        CHECK(is_all(start, size < entry->size ? size : entry->size, entry->byte));
        admit(entry, start, size, alignment, &terms);
        successes++;
    }
    CHECK(successes > STEPS / 100);
    CHECK_FAILS(phase_allocate(from, SIZE_MAX - 8, 8), ENOMEM);
    for (struct entry *entry = model; entry < model + SLOTS; entry++)
        release(from, entry);
}

static const struct terms unlimited = {.size_max = SIZE_MAX, .alignment_max = SIZE_MAX};

static void heap(void)
{
    PHASE_SCOPE(phase, "not drawn from");
    phase_budget(phase, 0);
    exercise(phase_heap_allocator(), unlimited);
    CHECK_FAILS(phase_allocate(phase_heap_allocator(), 8, 24), EINVAL);
}

static void pages(void)
{
    exercise(phase_page_allocator(), unlimited);
}

static void arena(void)
{
    struct phase *phase = phase_arena("arena");
    for (int round = 0; round < 2; round++) {
        exercise(phase_arena_allocator(phase), unlimited);
        phase_reset(phase);
    }
    phase_end(phase);
}

static struct phase_summary summary;

static void audit_budget(size_t blocks, size_t bytes)
{
    (void)blocks;
    CHECK(bytes <= summary.peak_bytes && summary.peak_bytes <= 300000);
}

static void arena_with_budget(void)
{
    struct phase *phase = phase_arena("arena");
    phase_budget(phase, 300000);
    phase_measure(phase, &summary);
    exercise(phase_arena_allocator(phase), (struct terms){SIZE_MAX, 64, .may_run_out = true, .audit = audit_budget});
    phase_end(phase);
}

static char buffer[300000];

static struct phase *open_buffer(struct terms *terms)
{
    char *start = buffer + pick(64);
    size_t size = sizeof buffer - 64 - pick(64);
    *terms = (struct terms){SIZE_MAX, SIZE_MAX, .may_run_out = true, .floor = start, .ceiling = start + size};
    return phase_arena_in(start, size);
}

static void arena_in_buffer(void)
{
    struct terms terms;
    struct phase *phase = open_buffer(&terms);
    size_t before = mallinfo2().uordblks;
    exercise(phase_arena_allocator(phase), terms);
    phase_reset(phase);
    CHECK(phase_alloc(phase, (size_t)(terms.ceiling - terms.floor) - PHASE_ARENA_OVERHEAD));
    CHECK(mallinfo2().uordblks == before);
    phase_end(phase);
}

static void *resize_with_malloc(void *unused, void *block, size_t size, size_t new_size, size_t alignment)
{
    (void)unused, (void)size;
    return block ? realloc(block, new_size) : memalign(alignment, new_size);
}

static void malloc_in_buffer(void)
{
    struct terms terms;
    PHASE_SCOPE_ENTER(open_buffer(&terms));
    terms.alignment_max = 16; /* all that realloc keeps */
    exercise((struct phase_allocator){resize_with_malloc, NULL}, terms);
}

static void pools(void)
{
    for (int round = 0; round < 6; round++) {
        struct terms terms = {pick_size(5000), pick_alignment(4096), .capacity = round % 2 ? 1 + pick(SLOTS / 2) : 0};
        struct phase_pool *pool = phase_pool_new(terms.size_max, terms.alignment_max, terms.capacity);
        exercise(phase_pool_allocator(pool), terms);
        CHECK_FAILS(phase_allocate(phase_pool_allocator(pool), terms.size_max + 2, 1), ENOMEM);
        CHECK_FAILS(phase_allocate(phase_pool_allocator(pool), 1, 2 * terms.alignment_max), ENOMEM);
        /* The inline calls, and taking every object back at once. */
        for (int step = 0; step < STEPS; step++) {
            struct entry *entry = &model[pick(SLOTS)];
            size_t bytes;
            if (entry->start) {
                CHECK(is_all(entry->start, entry->size, entry->byte));
                phase_pool_put(pool, entry->start);
                entry->start = NULL;
            } else if (terms.capacity && count_out(&bytes) == terms.capacity) {
                CHECK_FAILS(phase_pool_get(pool), ENOMEM);
            } else {
                char *object = phase_pool_get(pool);
                CHECK(object);
                admit(entry, object, terms.size_max, terms.alignment_max, &terms);
            }
            if (!pick(1000) || step == STEPS - 1) {
                phase_pool_reset(pool);
                memset(model, 0, sizeof model);
            }
        }
        phase_pool_delete(pool);
    }
}

static struct phase_tracker tracker;
static struct phase_cache cache;

static void audit_tracker(size_t blocks, size_t bytes)
{
    CHECK(tracker.live_blocks == blocks && tracker.live_bytes == bytes && tracker.peak_bytes >= bytes);
}

static void audit_cache(size_t blocks, size_t bytes)
{
    (void)bytes;
    CHECK(cache.count <= cache.capacity && tracker.live_blocks == blocks + cache.count);
}

static void wrappers(void)
{
    tracker.inner = phase_heap_allocator();
    exercise(phase_tracking_allocator(&tracker), (struct terms){SIZE_MAX, SIZE_MAX, .audit = audit_tracker});
    CHECK(tracker.live_blocks == 0 && tracker.live_bytes == 0 && tracker.failures == 1);

    for (size_t size = 1; size <= 17; size += 16) {
        cache = (struct phase_cache){phase_tracking_allocator(&tracker), size, 8, .capacity = 1 + pick(5)};
        exercise(phase_caching_allocator(&cache), (struct terms){SIZE_MAX, SIZE_MAX, .audit = audit_cache});
        CHECK(cache.count > 0);
        phase_cache_drain(&cache);
        CHECK(tracker.live_blocks == 0 && tracker.live_bytes == 0);
    }

    tracker = (struct phase_tracker){.inner = phase_heap_allocator()};
    struct phase_failer failer = {.inner = phase_tracking_allocator(&tracker), .successes = 500};
    exercise(phase_failing_allocator(&failer), (struct terms){SIZE_MAX, SIZE_MAX, .may_run_out = true});
    CHECK(failer.successes == 0 && failer.failures > 0 && tracker.allocations <= 500 && tracker.failures == 0);
}

static char *take_in_any_form(struct phase *phase, size_t *size, size_t *alignment)
{
    char *start;
    *alignment = 16;
    switch (pick(5)) {
    case 0:
        return phase_alloc_aligned(phase, *size, *alignment = pick_alignment(SIZE_MAX));
    case 1:
        start = phase_alloc_zeroed(phase, *size, 1);
        CHECK(start && is_all(start, *size, 0));
        return start;
    case 2:
        start = phase_format(phase, "%*s", (int)*size, "");
        CHECK(start && strlen(start) == (*size)++);
        return start;
    default:
        return phase_alloc(phase, *size);
    }
}

static size_t cleaned;

static void clean(void *depth)
{
    cleaned = (size_t)depth;
}

/* The model is a stack here: a point is a depth in it. */
static void rewinding(void)
{
    struct phase *phase = phase_arena("stack");
    struct phase_point points[POINTS];
    size_t depths[POINTS], saved = 0, depth = 0;
    for (int step = 0; step < STEPS; step++) {
        size_t choice = pick(20), size = pick_size(SIZE_MAX), alignment;
        if (choice < 2 && saved < POINTS) {
            points[saved] = phase_save(phase);
            depths[saved++] = depth;
            CHECK(phase_defer(phase, clean, (void *)depth));
        } else if (choice < 4 && saved) {
            saved = pick(saved);
            phase_rewind(points[saved]);
            CHECK(cleaned == depths[saved]);
            for (; depth > depths[saved]; depth--)
                model[depth - 1].start = NULL;
            for (size_t i = 0; i < depth; i++)
                CHECK(is_all(model[i].start, model[i].size, model[i].byte));
        } else if (depth == SLOTS) {
            memset(model, 0, sizeof model);
            phase_reset(phase);
            depth = saved = 0;
        } else {
            char *start = take_in_any_form(phase, &size, &alignment);
            CHECK(start);
            admit(&model[depth++], start, size, alignment, &unlimited);
        }
    }
    phase_end(phase);
}

SCENES(SCENE(heap), SCENE(pages), SCENE(arena), SCENE(arena_with_budget), SCENE(arena_in_buffer),
       SCENE(malloc_in_buffer), SCENE(pools), SCENE(wrappers), SCENE(rewinding))
