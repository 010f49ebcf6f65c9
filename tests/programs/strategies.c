/* What each strategy, PHASE_LIMIT and PHASE_FAIL are for.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): deliberate */
#include "phase_fixture.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static size_t number_given(void)
{
    return strtoul(scene_arguments[0], NULL, 10);
}

static NOINLINE void touch(volatile char *address)
{
    *address = 1;
}

static void frees_a_lot(void)
{
    for (int i = 0; i < 300000; i++)
        free(make_filled(i % 100 ? 1000 : 200000));
    printf("%ld\n", rss_kib());
}

static __thread void *volatile in_thread_local;
static void *volatile in_global;

static void escapes(void)
{
    void **outer = calloc(4, sizeof *outer);
    struct phase *phase = phase_begin("request");
    void *volatile on_stack = make_block(10);
    void **kept = make_block(16), **inside = make_block(24);
    in_thread_local = make_block(11);
    outer[2] = make_block(12);
    *kept = make_block(13);
    *inside = make_block(14);
    in_global = phase_alloc(phase, 15);
    CHECK(on_stack && phase_keep(kept));
    phase_discard(phase);
    free(outer);
    free(kept);
    puts("went on");
}

static void overflows(void)
{
    touch((char *)make_block(48) + 48);
    puts("went on");
}

static void uses_freed(void)
{
    char *block = make_block(48);
    first_free(block);
    touch(block + 5);
    puts("went on");
}

static void uses_discarded(void)
{
    struct phase *phase = phase_begin("request");
    char *block = make_block(48);
    phase_discard(phase);
    touch(block);
}

/* More blocks than the kernel allows mappings, and still room for the program's own. */
static void many_blocks(void)
{
    size_t count = number_given();
    void **blocks = calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = make_filled(24);
    for (int i = 0; i < 1000; i++)
        CHECK(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
    free(blocks);
}

static sigjmp_buf recovery;

static void recover(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    siglongjmp(recovery, info->si_addr == (void *)16 ? 1 : 2);
}

static void wild_write(void)
{
    touch((char *)16);
}

static void has_own_handler(void)
{
    struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, seen;
    CHECK(sigaction(SIGSEGV, &action, &seen) == 0 && seen.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGSEGV, NULL, &seen) == 0 && seen.sa_sigaction == recover);
    int outcome = sigsetjmp(recovery, 1);
    if (!outcome)
        wild_write();
    CHECK(outcome == 1 && puts("handled") >= 0 && fflush(stdout) == 0);
    overflows();
}

/* Allocates until that fails, frees it all, and returns how many bytes it got. */
static size_t exhaust(size_t size)
{
    void **list = NULL, **block;
    size_t total = 0;
    for (errno = 0; (block = malloc(size)); total += size) {
        *block = list;
        list = block;
    }
    CHECK(errno == ENOMEM);
    if (list) {
        CHECK_FAILS(realloc(list, size + 64 * MIB), ENOMEM);
        CHECK_FAILS(calloc(1, size), ENOMEM);
    }
    for (; list; list = block) {
        block = *list;
        free(list);
    }
    return total;
}

/* Prints the least and the most that the heap gave, in KiB, over blocks of several sizes. */
static void fills_heap(void)
{
    static const size_t tried[] = {16, 1000, 300000, 48, 20000, MIB};
    size_t least = SIZE_MAX, most = 0;
    for (size_t i = 0; i < COUNT_OF(tried); i++) {
        struct phase *phase = i % 2 ? phase_begin("filling") : NULL;
        size_t total = exhaust(tried[i]);
        least = total < least ? total : least;
        most = total > most ? total : most;
        phase_end(phase);
    }
    printf("%zu %zu\n", least / KIB, most / KIB);
}

static void discard_refunds(void)
{
    for (int round = 0; round < 3; round++) {
        PHASE_SCOPE_DISCARD(phase, "filling");
        size_t count = 0;
        while (round == 1 ? phase_alloc(phase, 1000) : malloc(1000))
            count++;
        CHECK(errno == ENOMEM && count * 1000 > number_given());
    }
}

/* Between two calls of getppid, which a trace shows, it only allocates and frees. */
static void works_between_markers(void)
{
    static void *slots[1000];
    uint64_t seed = 1;
    phase_end(phase_begin("warm-up"));
    printf("%ld\n", rss_kib());
    getppid();
    for (int step = 0; step < 200000; step++) {
        void **slot = &slots[random_below(&seed, COUNT_OF(slots))];
        size_t size = 1 + random_below(&seed, step % 100 ? 2000 : MIB);
        PHASE_SCOPE(phase, "step");
        if (step % 3) {
            free(*slot);
            *slot = step % 2 ? malloc(size) : calloc(1, size);
        } else {
            *slot = realloc(*slot, size);
        }
        CHECK(*slot && phase_alloc(phase, 100));
    }
    exhaust(16);
    exhaust(40 * MIB);
    malloc_trim(0);
    getppid();
}

static NOINLINE bool attempt(int number)
{
    void *block = NULL;
    errno = 0;
    if (number % 3 == 0)
        block = malloc(100);
    else if (number % 3 == 1)
        block = calloc(1, 100);
    else
        errno = posix_memalign(&block, 64, 100);
    CHECK(block || errno == ENOMEM);
    free(block);
    return block;
}

/* Prints the numbers, from 1, of the allocations that fail. */
static void counts_failures(void)
{
    for (int number = 1; number <= (int)number_given(); number++) {
        char text[16];
        if (!attempt(number))
            CHECK(write(STDOUT_FILENO, text, (size_t)snprintf(text, sizeof text, "%d ", number)) > 0);
    }
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(frees_a_lot), SCENE(escapes), SCENE(overflows), SCENE(uses_freed), SCENE(uses_discarded),
       SCENE(many_blocks), SCENE(wild_write), SCENE(has_own_handler), SCENE(fills_heap), SCENE(discard_refunds),
       SCENE(works_between_markers), SCENE(counts_failures))
