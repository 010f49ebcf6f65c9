/* Stacks that are hard to unwind, or easy to mistake for one another. */
#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "fixture.h"

enum { ROUNDS = 1500, PAGE = 4096, STACK_SIZE = 16 * PAGE };

static unsigned pick(unsigned choices)
{
    static __thread unsigned long state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(state >> 33) % choices;
}

NOINLINE static void allocate(void)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): deliberate */
    free(malloc(24));
}

/* A path is a random chain of these frames, ending in an allocation. */
typedef void frame_function(int depth);
static frame_function *const *kinds;
static unsigned kind_count;

static inline __attribute__((always_inline)) void go_deeper(int depth)
{
    if (depth)
        kinds[pick(kind_count)](depth - 1);
    else
        allocate();
}

#define FRAME(name, locals)              \
    NOINLINE static void name(int depth) \
    {                                    \
        locals;                          \
        keep(area);                      \
        keep(#name);                     \
        go_deeper(depth);                \
    }

FRAME(small, char area[8])
FRAME(twin, char area[8])
FRAME(medium, char area[200])
FRAME(paged, char area[PAGE - 16])
FRAME(vast, char area[70000])
/* The area is never written, so it still holds the return addresses of earlier, deeper calls. */
FRAME(stretchy, char *area = alloca(16 * (size_t)pick(12)))
FRAME(realigned, _Alignas(64) char area[64])
/* gcc reaches this frame's caller through a saved register and a DWARF expression. */
FRAME(realigned_stretchy, _Alignas(64) char fixed[64]; keep(fixed); char *area = alloca(16 * (size_t)pick(12)))

#define USE_FRAMES(...)                                        \
    do {                                                       \
        static frame_function *const chosen[] = {__VA_ARGS__}; \
        kinds = chosen;                                        \
        kind_count = sizeof chosen / sizeof *chosen;           \
    } while (0)

static void wander(unsigned depths)
{
    for (int round = 0; round < ROUNDS; round++)
        go_deeper((int)pick(depths));
}

static void recursion(void)
{
    USE_FRAMES(small, twin, medium);
    wander(6);
    wander(40);
}

static void vast_frames(void)
{
    USE_FRAMES(small, vast);
    wander(12);
}

static void stale_frames(void)
{
    USE_FRAMES(small, twin, stretchy, stretchy);
    wander(3);
    wander(5);
    wander(20);
}

static void realignment(void)
{
    USE_FRAMES(small, stretchy, realigned, realigned_stretchy);
    wander(4);
    wander(20);
}

static void *wander_in_thread(void *unused)
{
    wander(8);
    return unused;
}

static void threads(void)
{
    USE_FRAMES(small, twin, stretchy);
    for (int round = 0; round < 2; round++) {
        pthread_t other = start_thread(wander_in_thread, NULL);
        pthread_join(start_thread(wander_in_thread, NULL), NULL);
        pthread_join(other, NULL);
    }
}

/* Unreadable on both sides, so that a read past either end is a crash. */
static char *map_stack(void)
{
    char *area = mmap(NULL, STACK_SIZE + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area + PAGE, STACK_SIZE, PROT_READ | PROT_WRITE) == 0);
    return area + PAGE;
}

static volatile sig_atomic_t handled;

static void handler(int number)
{
    (void)number;
    go_deeper(handled++ % 3);
}

NOINLINE static void signalling(int depth)
{
    (void)depth;
    raise(pick(2) ? SIGUSR1 : SIGUSR2);
}

static void handlers(void)
{
    USE_FRAMES(small, stretchy, twin, signalling);
    CHECK(sigaltstack(&(stack_t){.ss_sp = map_stack(), .ss_size = STACK_SIZE}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    wander(6);
}

NOINLINE static long fibonacci(int n)
{
    volatile char *area = alloca((size_t)n);
    keep(area);
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/* A timer lands on any instruction, prologues and epilogues included. */
static void interruptions(void)
{
    USE_FRAMES(small, twin);
    signal(SIGALRM, handler);
    while (handled < ROUNDS / 2) {
        int before = handled;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
        while (handled == before)
            keep((void *)fibonacci(10));
    }
}

static ucontext_t scheduler, coroutine;

static void coroutine_main(void)
{
    for (int turn = 0; turn < 10; turn++) {
        go_deeper((int)pick(5));
        swapcontext(&coroutine, &scheduler);
    }
}

/* Successive stacks share their addresses but end at different heights, so a layout that was learned on a tall one
 * reaches past the end of a short one. */
static void coroutines(void)
{
    USE_FRAMES(small, twin, stretchy, paged);
    for (int round = 0; round < ROUNDS / 10; round++) {
        char *stack = map_stack();
        size_t cut = (size_t)PAGE * pick(2);
        CHECK(mprotect(stack + STACK_SIZE - cut, cut, PROT_NONE) == 0 && getcontext(&coroutine) == 0);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE - cut};
        coroutine.uc_link = &scheduler;
        kind_count = cut ? 3 : 4;
        makecontext(&coroutine, coroutine_main, 0);
        for (int turn = 0; turn <= 10; turn++)
            swapcontext(&scheduler, &coroutine);
        munmap(stack - PAGE, STACK_SIZE + 2 * PAGE);
    }
}

/* Loads each argument in turn at the same address. */
static void plugins(void)
{
    for (int round = 0; round < 5; round++)
        for (char **path = scene_arguments; *path; path++) {
            void *plugin = dlopen(*path, RTLD_NOW);
            CHECK(plugin);
            for (int call = 0; call < 3; call++)
                ((void (*)(void))dlsym(plugin, "plugin_run"))();
            dlclose(plugin);
        }
}

static void lose_from_generated_code(void)
{
    lose_block(55);
}

/* Code with no unwind data, and rubbish in its frame pointer. */
static void generated_code(void)
{
    /* push %rbp; mov $1, %ebp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0xbd, 1, 0, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = memcpy(map_stack(), code, sizeof code);
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
    for (int round = 0; round < 3; round++)
        ((void (*)(void (*)(void)))page)(lose_from_generated_code);
}

SCENES(SCENE(recursion), SCENE(vast_frames), SCENE(stale_frames), SCENE(realignment), SCENE(threads), SCENE(handlers),
       SCENE(interruptions), SCENE(coroutines), SCENE(plugins), SCENE(generated_code))
