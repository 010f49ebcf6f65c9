/* Small leaks with known sizes, and the ways in which a process can end. */
#include <errno.h>
#include <link.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "fixture.h"

static void *volatile kept;

static void none(void)
{
    free(malloc(100));
    puts("done");
}

NOINLINE static void lose_small(void)
{
    lose_block(100);
}

NOINLINE static void lose_big(void)
{
    lose_block(5000);
}

static void one(void)
{
    lose_small();
    puts("done"); /* still in stdio's buffer when the report is made */
}

static void two(void)
{
    lose_small();
    lose_big();
}

static void reachable(void)
{
    kept = malloc(77);
    none();
}

/* As a JIT does with a constant: the only pointer is an instruction's operand, at any alignment, even across pages. */
static void held_by_code(void)
{
    char *code = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    for (int i = 0; i < 8; i++) {
        void *block = malloc(32);
        memcpy(code + 4096 - 39 + 9 * i, &block, sizeof block);
    }
    CHECK(mprotect(code, 8192, PROT_READ | PROT_EXEC) == 0);
}

static void held_by_shared_memory(void)
{
    void **shared = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    *shared = malloc(32);
    lose_small();
}

static void cycle(void)
{
    void **first = malloc(40), **second = malloc(24);
    *first = second;
    *second = first;
    keep(first);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
}

static inline __attribute__((always_inline)) void inlined_helper(void)
{
    kept = malloc(33); /* the inlined line */
}

static void inlined(void)
{
    inlined_helper();
    kept = NULL;
}

static void deep(void)
{
    call_at_depth(200, lose_small);
}

/* Every size that a class rounds up, by each way of getting a block. Prints the bytes lost. */
static void sizes(void)
{
    size_t total = 0;
    for (size_t size = 1; size < 3000000; size += 1 + size / 7) {
        kept = malloc(size);
        kept = calloc(size, 1);
        kept = realloc(malloc(size + 3), size);
        kept = realloc(malloc(size - 1), size);
        kept = aligned_alloc(128, size);
        total += 5 * size;
    }
    kept = NULL;
    printf("%zu\n", total);
}

static void secret(void)
{
    kept = strdup(setting("SECRET"));
    kept = NULL;
}

/* As servers do, for ps to show. */
static void retitles(void)
{
    memset(program_invocation_name, '-', strlen(program_invocation_name));
    one();
}

static void moves(void)
{
    one();
    CHECK(chdir("/") == 0);
}

static void closes_everything(void)
{
    lose_small();
    closefrom(0);
}

NOINLINE static void lose_unseen(void)
{
    lose_small();
    scrub_stack();
}

static void fails(void)
{
    lose_unseen();
    exit(7);
}

static void exits_at_once(void)
{
    lose_unseen();
    _exit(0);
}

static void exits_quickly(void)
{
    lose_unseen();
    quick_exit(0);
}

static void is_killed(void)
{
    lose_unseen();
    raise(SIGKILL);
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    lose_unseen();
    return NULL;
}

static void main_thread_ends_first(void)
{
    start_thread(outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

static void held_by_epoll(void)
{
    int ends[2];
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = make_block(100)};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    CHECK(pipe(ends) == 0 && epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);
}

static void forks(void)
{
    lose_small();
    pid_t child = fork();
    if (child == 0)
        lose_big();
    else
        expect_success(child);
}

static int stay_in_loader(struct dl_phdr_info *module, size_t size, void *inside)
{
    (void)module, (void)size;
    pthread_barrier_wait(inside);
    pthread_barrier_wait(inside);
    return 1;
}

static void *walk_modules(void *inside)
{
    dl_iterate_phdr(stay_in_loader, inside);
    return NULL;
}

/* The child inherits the loader's lock from a thread that it does not have. */
static void forks_in_loader(void)
{
    pthread_barrier_t inside;
    pthread_barrier_init(&inside, NULL, 2);
    pthread_t walker = start_thread(walk_modules, &inside);
    pthread_barrier_wait(&inside);
    pid_t child = fork();
    if (child == 0) {
        lose_big();
        return;
    }
    pthread_barrier_wait(&inside);
    pthread_join(walker, NULL);
    expect_success(child);
}

static void daemonizes(void)
{
    lose_small();
    CHECK(daemon(0, 0) == 0);
    /* A daemon stays one when it starts children of its own. */
    pid_t child = fork();
    if (child == 0)
        execlp("true", "true", NULL);
    expect_success(child);
    lose_big();
}

SCENES(SCENE(none), SCENE(one), SCENE(two), SCENE(reachable), SCENE(held_by_code), SCENE(held_by_epoll),
       SCENE(held_by_shared_memory), SCENE(cycle), SCENE(inlined), SCENE(deep), SCENE(sizes), SCENE(secret),
       SCENE(retitles), SCENE(moves), SCENE(closes_everything), SCENE(fails), SCENE(exits_at_once),
       SCENE(exits_quickly), SCENE(is_killed), SCENE(main_thread_ends_first), SCENE(forks), SCENE(forks_in_loader),
       SCENE(daemonizes))
