/* The workload through malloc, among forks, plugins, signals and live reports: stress SECONDS SEED PLUGIN.
 * It needs PHASE_SIGNAL=USR2. */
#include "phase_fixture.h"
#include "workload.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

enum { ROUND_PATIENCE_S = 120 };

static const char *plugin_path;

/* A stack of its own, so that libphase learns different lifetimes for different stacks. */
static NOINLINE void *allocate_deep_down(size_t size, size_t depth)
{
    void *block = depth ? allocate_deep_down(size, depth - 1) : malloc(size);
    keep(block);
    return block;
}

void *host_allocate(size_t size, size_t alignment, bool zero, size_t variant)
{
    void *block = NULL;
    char *text;
    if (zero)
        return calloc(size, 1);
    if (alignment && variant % 2) {
        errno = posix_memalign(&block, alignment, size);
        return block;
    }
    if (alignment)
        return alignment == 4096 ? valloc(size)
               : variant % 4     ? aligned_alloc(alignment, size)
                                 : memalign(alignment, size);
    switch (variant % 8) {
    case 0:
        return reallocarray(NULL, size, 1);
    case 1:
        return asprintf(&text, "%*s", (int)size - 1, "") < 0 ? NULL : text;
    case 2:
        return allocate_deep_down(size, variant / 8 % 24);
    default:
        return malloc(size);
    }
}

void *host_resize(void *block, size_t size)
{
    void *resized = realloc(block, size);
    CHECK(!resized || malloc_usable_size(resized) == size);
    return resized;
}

void host_free(void *block)
{
    free(block);
}

static void fork_and_work(void)
{
    pid_t child = fork();
    if (child) {
        expect_success(child);
        return;
    }
    alarm(ROUND_PATIENCE_S);
    workload_free_in_child();
    phase_switch(NULL);
    struct phase *phase = phase_begin("child");
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        make_filled(sizes[i]);
    phase_discard(phase);
    _exit(0);
}

static void use_plugin(void)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    CHECK(plugin);
    int *(*local)(void) = dlsym(plugin, "plugin_local");
    void **state = dlsym(plugin, "plugin_state");
    ++*local();
    CHECK(is_intact(state[0], 24) && is_intact(state[1], 5000) && dlclose(plugin) == 0);
}

static void use_huge_block(void)
{
    struct phase_allocator heap = phase_heap_allocator();
    char *block = phase_allocate(heap, 33 * MIB, 16);
    CHECK(block);
    block[33 * MIB - 1] = 1;
    CHECK((block = phase_resize(heap, block, 33 * MIB, 40 * MIB, 16)) && block[33 * MIB - 1] == 1);
    phase_release(heap, block, 40 * MIB, 16);
}

void host_disturb(size_t variant)
{
    if (variant < 40)
        fork_and_work();
    else if (variant < 70)
        CHECK(phase_report() == 0);
    else if (variant < 100)
        kill(getpid(), SIGUSR2);
    else if (variant < 130)
        use_huge_block();
    else if (variant < 300)
        malloc_trim(0);
    else if (variant < 600)
        use_plugin();
    else
        phase_mark(variant % 2 ? "odd" : "even");
}

static void on_tick(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: stress SECONDS SEED PLUGIN");
    time_t end = time(NULL) + atol(argv[1]);
    uint64_t seed = strtoull(argv[2], NULL, 10), rounds = 0;
    plugin_path = argv[3];
    signal(SIGPROF, on_tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    do {
        alarm(ROUND_PATIENCE_S);
        workload_run_round(seed * 1000003 + rounds++);
    } while (time(NULL) < end);
    workload_clean_up();
    printf("%llu rounds, %ld KiB resident\n", (unsigned long long)rounds, rss_kib());
    return 0;
}
