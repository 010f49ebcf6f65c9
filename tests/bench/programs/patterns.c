/* Allocation patterns that call only the C library: patterns NAME [SEED]. Each prints a checksum. */
#include <sched.h>
#include <stdatomic.h>
#include <ucontext.h>

#include "bench.h"

static uint64_t *fill_block(uint64_t *state)
{
    size_t size = random_size(state);
    uint64_t *block = malloc(size);
    *block = size;
    return block;
}

static uint64_t drop_block(uint64_t *block)
{
    uint64_t size = block ? *block : 0;
    free(block);
    return size;
}

static uint64_t replace_at_random(uint64_t **slots, size_t count, long steps, uint64_t state)
{
    uint64_t sum = 0;
    while (steps--) {
        uint64_t **slot = &slots[next_random(&state) % count];
        sum += drop_block(*slot);
        *slot = fill_block(&state);
    }
    return sum;
}

static uint64_t drop_all(uint64_t **slots, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += drop_block(slots[i]);
    free(slots);
    return sum;
}

/* A working set that fits the cache, replaced at random. */
static void churn(void)
{
    uint64_t **slots = calloc(4096, sizeof *slots);
    uint64_t sum = replace_at_random(slots, 4096, 30000000, bench_seed());
    print_checksum(sum + drop_all(slots, 4096));
}

/* A working set of about 250 MB, replaced at random. */
static void aged(void)
{
    enum { COUNT = 1 << 21 };
    uint64_t **slots = calloc(COUNT, sizeof *slots);
    uint64_t sum = replace_at_random(slots, COUNT, 6000000, bench_seed());
    print_checksum(sum + drop_all(slots, COUNT));
}

struct node {
    struct node *left, *right;
    char *name;
};

NOINLINE static struct node *grow_tree(int depth, uint64_t *state)
{
    struct node *node = calloc(1, sizeof *node);
    if (depth == 0 || next_random(state) % 16 == 0) {
        node->name = strdup(&"a leaf with a name of some length"[next_random(state) % 32]);
        return node;
    }
    node->left = grow_tree(depth - 1, state);
    node->right = grow_tree(depth - 1, state);
    return node;
}

static uint64_t drop_tree(struct node *node)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a node has a name or two children */
    uint64_t sum = node->name ? strlen(node->name) : drop_tree(node->left) + drop_tree(node->right);
    free(node->name);
    free(node);
    return sum;
}

/* Parse trees, built by recursion: thousands of distinct call stacks. */
static void trees(void)
{
    uint64_t state = bench_seed(), sum = 0;
    for (int round = 0; round < 4000; round++)
        sum += drop_tree(grow_tree(11, &state));
    print_checksum(sum);
}

enum { RING = 1024, BATCH = 64, MESSAGES = 12800000 };
static uint64_t *ring[RING];
static _Alignas(128) atomic_long produced;
static _Alignas(128) atomic_long consumed;

static void *produce(void *unused)
{
    uint64_t state = bench_seed();
    for (long at = 0; at < MESSAGES; produced = at) {
        while (at - consumed > RING - BATCH)
            sched_yield();
        for (int i = 0; i < BATCH; i++)
            ring[at++ % RING] = fill_block(&state);
    }
    return unused;
}

/* One thread allocates, another frees. */
static void pipeline(void)
{
    pthread_t producer = start_thread(produce, NULL);
    uint64_t sum = 0;
    for (long at = 0; at < MESSAGES; consumed = at) {
        while (at == produced)
            sched_yield();
        for (int i = 0; i < BATCH; i++)
            sum += drop_block(ring[at++ % RING]);
    }
    pthread_join(producer, NULL);
    print_checksum(sum);
}

struct shift {
    pthread_t thread;
    uint64_t **slots, sum;
};

static void *work_shift(void *argument)
{
    struct shift *shift = argument;
    shift->sum += replace_at_random(shift->slots, 4096, 50000, bench_seed() + shift->sum);
    return NULL;
}

/* Short-lived threads inherit and replace the blocks of threads that have exited. */
static void handover(void)
{
    struct shift shifts[2] = {{.slots = calloc(4096, sizeof(void *))},
                              {.slots = calloc(4096, sizeof(void *)), .sum = 1}};
    for (int round = 0; round < 400; round++) {
        for (int i = 0; i < 2; i++)
            shifts[i].thread = start_thread(work_shift, &shifts[i]);
        for (int i = 0; i < 2; i++)
            pthread_join(shifts[i].thread, NULL);
    }
    print_checksum(shifts[0].sum + shifts[1].sum + drop_all(shifts[0].slots, 4096) + drop_all(shifts[1].slots, 4096));
}

/* Buffers of up to 8 MiB, grown by realloc and written as they grow. */
static void buffers(void)
{
    char *kept[16] = {0};
    uint64_t state = bench_seed(), sum = 0;
    for (int round = 0; round < 3000; round++) {
        size_t goal = (size_t)(1 + next_random(&state) % 4096) << (4 + next_random(&state) % 8), size = 0;
        char *buffer = NULL;
        do {
            size_t grown = size + size / 2 + 256;
            buffer = realloc(buffer, grown);
            memset(buffer + size, round, grown - size);
            size = grown;
        } while (size < goal);
        sum += size + (unsigned char)buffer[size / 2];
        free(kept[round % 16]);
        kept[round % 16] = buffer;
    }
    for (int i = 0; i < 16; i++)
        free(kept[i]);
    print_checksum(sum);
}

/* The rest each time one way of calling the allocator. */

/* Keeps a ring of blocks from `make` alive, replacing the oldest at each step. */
static inline uint64_t cycle(char *(*make)(uint64_t *state), long steps, unsigned count)
{
    char **kept = calloc(count, sizeof *kept);
    uint64_t state = bench_seed(), sum = 0;
    for (unsigned at = 0; steps--; at = at + 1 < count ? at + 1 : 0) {
        free(kept[at]);
        kept[at] = make(&state);
        sum += kept[at][0] = (char)(state >> 58);
    }
    while (count--)
        free(kept[count]);
    free(kept);
    return sum;
}

static char *make_zeroed(uint64_t *state)
{
    return calloc(1, random_size(state));
}

static char *make_zeroed_table(uint64_t *state)
{
    return calloc(1024 + next_random(state) % 32768, 8);
}

static char *make_aligned(uint64_t *state)
{
    size_t alignment = (size_t)32 << next_random(state) % 8;
    void *block;
    CHECK(posix_memalign(&block, alignment, random_size(state)) == 0);
    return block;
}

static char *make_medium(uint64_t *state)
{
    return malloc(4096 + next_random(state) % (256 << 10));
}

static char *make_huge(uint64_t *state)
{
    size_t size = (size_t)(4 + next_random(state) % 60) << 20;
    char *block = malloc(size);
    for (size_t at = 0; at < size; at += 4096)
        block[at] = 1;
    return block;
}

/* A string that is appended to, with no slack of its own. */
static char *make_by_appending(uint64_t *state)
{
    char *text = NULL;
    for (size_t goal = random_size(state) * 4, size = 8; size <= goal; size += 8) {
        text = realloc(text, size);
        text[size - 1] = 1;
    }
    return text;
}

static char *make_plain(uint64_t *state)
{
    return malloc(random_size(state));
}

#define CYCLE(name, make, steps, count)            \
    static void name(void)                         \
    {                                              \
        print_checksum(cycle(make, steps, count)); \
    }

CYCLE(zeroed, make_zeroed, 20000000, 4096)
CYCLE(tables, make_zeroed_table, 100000, 64)
CYCLE(aligned, make_aligned, 5000000, 4096)
CYCLE(medium, make_medium, 5000000, 256)
CYCLE(huge, make_huge, 100, 4)
CYCLE(append, make_by_appending, 500000, 4096)

static void *work_in_crowd(void *sum)
{
    *(uint64_t *)sum = cycle(make_plain, 600000, 1024);
    return NULL;
}

/* Many more threads than cores. */
static void crowd(void)
{
    enum { THREADS = 64 };
    pthread_t threads[THREADS];
    uint64_t sums[THREADS], sum = 0;
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(work_in_crowd, &sums[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        sum += sums[i];
    }
    print_checksum(sum);
}

NOINLINE static uint64_t descend(int depth)
{
    volatile uint64_t sum = depth ? descend(depth - 1) : cycle(make_plain, 20000, 64);
    return sum;
}

/* Every stack is deeper than the frames that are kept. */
static void deep(void)
{
    uint64_t sum = 0;
    for (int round = 0; round < 1000; round++)
        sum += descend(200 + round % 50);
    print_checksum(sum);
}

static ucontext_t scheduler, fiber;
static uint64_t fiber_sum;

static void run_fiber(void)
{
    volatile char locals[6000];
    locals[0] = 1;
    fiber_sum += descend(4) + locals[0];
}

/* On coroutines' stacks, with frames on more than one page. */
static void fibers(void)
{
    enum { STACK_SIZE = 1 << 17 };
    for (int round = 0; round < 300; round++) {
        CHECK(getcontext(&fiber) == 0);
        fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
        fiber.uc_link = &scheduler;
        makecontext(&fiber, run_fiber, 0);
        CHECK(swapcontext(&scheduler, &fiber) == 0);
        free(fiber.uc_stack.ss_sp);
    }
    print_checksum(fiber_sum);
}

SCENES(SCENE(churn), SCENE(aged), SCENE(trees), SCENE(pipeline), SCENE(handover), SCENE(buffers), SCENE(zeroed),
       SCENE(tables), SCENE(aligned), SCENE(medium), SCENE(huge), SCENE(append), SCENE(crowd), SCENE(deep),
       SCENE(fibers))
