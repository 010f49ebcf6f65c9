/* Small programs for the `phase` command to run. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "fixture.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc, bugprone-unused-return-value)

static NOINLINE void lose_name(void)
{
    CHECK(strdup("a name that nobody frees")); /* the lost name */
#ifdef SECOND_LEAK
    CHECK(strdup("another"));
#endif
}

static NOINLINE void lose_table(void)
{
    CHECK(malloc(1000));
}

static void clean(void)
{
    free(make_block(10));
}

static void leak(void)
{
    long times = scene_arguments[0] ? strtol(scene_arguments[0], NULL, 10) : 1;
    for (long i = 0; i < times; i++)
        lose_name();
    if (getenv("LOSE_TABLE"))
        lose_table();
}

static void free_twice(void)
{
    void *block = make_block(48);
    first_free(block);
    second_free(block);
}

static void killed(void)
{
    raise(SIGKILL);
}

static void announce(const char *what)
{
    printf("%s %d\n", what, getpid());
    fflush(stdout);
}

static void leak_and_wait(void)
{
    lose_name();
    scrub_stack();
    announce("ready");
    for (;;)
        pause();
}

static void exit_with_signal(int number)
{
    _exit(number);
}

static void await_signal(void)
{
    signal(SIGHUP, exit_with_signal);
    signal(SIGUSR1, exit_with_signal);
    leak_and_wait();
}

static void count_signal(int number)
{
    CHECK(write(STDOUT_FILENO, number == SIGUSR1 ? "1" : "2", 1) == 1);
}

static void count_signals(void)
{
    /* Each in turn, with none nested in another. */
    struct sigaction action = {.sa_handler = count_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    leak_and_wait();
}

static void exit_on_term(void)
{
    struct sigaction before;
    CHECK(sigaction(SIGTERM, NULL, &before) == 0 && before.sa_handler == SIG_DFL);
    CHECK(signal(SIGTERM, exit_with_signal) == SIG_DFL);
    leak_and_wait();
}

static void raise_again(int number)
{
    raise(number);
}

static void raise_on_term(void)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = raise_again, .sa_flags = (int)SA_RESETHAND}, NULL);
    leak_and_wait();
}

/* Ending while it holds a lock of the heap's is the hard case. */
static void leak_and_churn(void)
{
    lose_name();
    scrub_stack();
    announce("ready");
    for (;;)
        free(make_block(64 << 20));
}

static void unshare_often(void)
{
    for (int i = 0; i < 200; i++)
        CHECK(syscall(SYS_unshare, CLONE_THREAD) == 0); /* does nothing, but only in a process with one thread */
    leak_and_wait();
}

/* No fork handler runs in this child, so it stands for one that has yet to start. */
static void leave_raw_child(void)
{
    long child = syscall(SYS_fork);
    if (child == 0)
        pause();
    printf("ready %ld\n", child);
}

/* As servers do, to show a title in ps. */
static void leave_titled_child(void)
{
    int ready[2];
    CHECK(pipe(ready) == 0);
    if (fork() != 0) {
        CHECK(read(ready[0], &(char){0}, 1) == 1);
        return;
    }
    for (char **variable = __environ; *variable; variable++)
        memset(*variable, 0, strlen(*variable));
    lose_name();
    scrub_stack();
    announce("ready");
    CHECK(write(ready[1], "", 1) == 1);
    for (;;)
        pause();
}

/* Each step mishandles the failure of its last allocation in its own way. */
static NOINLINE void handles_failure(void)
{
    free(malloc(10));
}

static NOINLINE void leaks_on_failure(void)
{
    void *header = malloc(111);
    void *body = header ? malloc(222) : NULL;
    if (!body)
        return;
    free(body);
    free(header);
}

static NOINLINE void crashes_on_failure(void)
{
    volatile char *unchecked = malloc(333);
    *unchecked = 0;
    free((void *)unchecked);
}

static NOINLINE void aborts_on_failure(void)
{
    void *block = malloc(444);
    if (!block)
        abort();
    free(block);
}

static void error_paths(void)
{
    /* A leak on the ordinary path, which is no finding. */
    if (!malloc(55))
        return;
    handles_failure();
    leaks_on_failure();
    crashes_on_failure();
    aborts_on_failure();
}

static void error_paths_in_child(void)
{
    if (fork() == 0)
        error_paths();
    wait(NULL);
}

static void handles_failure_in_daemon(void)
{
    int ready[2];
    CHECK(pipe(ready) == 0);
    if (fork() == 0) {
        handles_failure();
        CHECK(write(ready[1], "", 1) == 1);
        pause();
    }
    CHECK(read(ready[0], &(char){0}, 1) == 1);
}

static void hangs_on_failure(void)
{
    void *block = malloc(555);
    while (!block) // NOLINT(bugprone-infinite-loop)
        pause();
    free(block);
}

// NOLINTEND(clang-analyzer-unix.Malloc, bugprone-unused-return-value)

#ifdef OWN_MALLOC
void *malloc(size_t size)
{
    return sbrk((intptr_t)(size + 15) & -16);
}

void free(void *block)
{
    (void)block;
}
#endif

SCENES(SCENE(clean), SCENE(leak), SCENE(free_twice), SCENE(killed), SCENE(leak_and_wait), SCENE(await_signal),
       SCENE(count_signals), SCENE(exit_on_term), SCENE(raise_on_term), SCENE(leak_and_churn), SCENE(unshare_often),
       SCENE(error_paths), SCENE(error_paths_in_child), SCENE(hangs_on_failure), SCENE(leave_raw_child),
       SCENE(leave_titled_child), SCENE(handles_failure_in_daemon))
