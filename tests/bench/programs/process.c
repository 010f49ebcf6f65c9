/* What an allocator adds to the life of a process or a thread: process NAME. */
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "bench.h"

enum { REPEATS = 200, ROUNDS = 5, SCANNED_BLOCKS = 10000000 };

static void start_programs(void)
{
    for (int i = 0; i < REPEATS; i++) {
        pid_t child;
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        expect_success(child);
    }
}

static void start(void)
{
    print_nanoseconds_each(start_programs, ROUNDS, REPEATS);
}

static void *allocate_once(void *unused)
{
    free(malloc(100));
    return unused;
}

static void start_threads(void)
{
    for (int i = 0; i < REPEATS * 10; i++)
        pthread_join(start_thread(allocate_once, NULL), NULL);
}

static void thread(void)
{
    print_nanoseconds_each(start_threads, ROUNDS, REPEATS * 10);
}

struct node {
    struct node *children[2];
};

static struct node *volatile root;

/* A tree whose links jump about the heap, as they do in an old process. */
static void build_heap(size_t count)
{
    struct node **nodes = calloc(count, sizeof *nodes);
    uint64_t state = bench_seed();
    for (size_t i = 0; i < count; i++) {
        size_t other = next_random(&state) % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = calloc(1, sizeof(struct node) + next_random(&state) % 64);
    }
    for (size_t i = 1; i < count; i++)
        nodes[(i - 1) / 2]->children[i % 2] = nodes[i];
    root = nodes[0];
    explicit_bzero(nodes, count * sizeof *nodes);
    free(nodes);
}

static void fork_children(void)
{
    for (int i = 0; i < REPEATS; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(allocate_once(NULL) != NULL);
        expect_success(child);
    }
}

static void forks(void)
{
    build_heap(100000);
    print_nanoseconds_each(fork_children, ROUNDS, REPEATS);
}

/* From exit() to the end of the process. With no leak checker, that is only the kernel freeing its pages. */
static void scan(void)
{
    double *exited = mmap(NULL, sizeof *exited, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(exited != MAP_FAILED);
    pid_t child = fork();
    if (child == 0) {
        build_heap(SCANNED_BLOCKS);
        *exited = seconds_now();
        exit(0);
    }
    expect_success(child);
    printf("time: %.6f s\n", seconds_now() - *exited);
}

static bool has_live_report(const char *path)
{
    char text[4096] = "";
    FILE *file = fopen(path, "r");
    if (file) {
        fread(text, 1, sizeof text - 1, file);
        fclose(file);
    }
    return strstr(text, "\"live\"") != NULL;
}

/* The longest that an allocating thread is held up while a live report is made of the same heap as `scan`'s. */
static void stall(void)
{
    const char *path = setting("PHASE_REPORT");
    build_heap(SCANNED_BLOCKS);
    double longest = 0, last = seconds_now();
    raise(SIGUSR2);
    for (bool done = false; !done;) {
        done = has_live_report(path);
        double now = seconds_now();
        longest = now - last > longest ? now - last : longest;
        last = now;
    }
    printf("time: %.6f s\n", longest);
}

SCENES(SCENE(start), SCENE(thread), SCENE(forks), SCENE(scan), SCENE(stall))
