/* fixture.h - what the test programs share. They are single files, and each uses only some of this. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa)) /* nor cloned, nor merged with a function that has the same code */
#endif
#define SHARED static __attribute__((unused))

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "%s:%d: not true: %s", __FILE__, __LINE__, #condition))

/* Overwrites the dead stack frames below the caller, where stale pointers linger. */
SHARED NOINLINE void scrub_stack(void)
{
    volatile char pad[32768];
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] = 0;
}

/* The tests look for these three names in a fault's stacks. */
SHARED NOINLINE void *make_block(size_t size)
{
    return malloc(size);
}

SHARED NOINLINE void first_free(void *block)
{
    free(block);
}

SHARED NOINLINE void second_free(void *block)
{
    free(block);
}

SHARED NOINLINE void lose_block(size_t size)
{
    memset(malloc(size), 'x', size);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
}

/* Calls `action` from under `depth` frames. */
SHARED NOINLINE void call_at_depth(int depth, void (*action)(void))
{
    if (depth)
        call_at_depth(depth - 1, action);
    else
        action();
}

SHARED void expect_success(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

SHARED const char *setting(const char *name)
{
    const char *value = getenv(name);
    CHECK(value);
    return value;
}

/* Makes the compiler, and the analyser, believe that the address is used. */
static inline void keep(const volatile void *address)
{
    __asm__ volatile("" : : "r"(address) : "memory");
}

SHARED pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

SHARED long rss_kib(void)
{
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fscanf(statm, "%*s %ld", &pages) == 1);
    fclose(statm);
    return pages * (getpagesize() / 1024);
}

/* A program with several scenes ends with SCENES(SCENE(a), SCENE(b)), and its first argument picks one. */
struct scene {
    const char *name;
    void (*play)(void);
};

SHARED char **scene_arguments; /* what follows the scene's name */

SHARED const struct scene *find_scene(const struct scene *scenes, char **argv)
{
    for (; argv[1] && scenes->name; scenes++)
        if (strcmp(scenes->name, argv[1]) == 0) {
            scene_arguments = argv + 2;
            return scenes;
        }
    errx(2, "no such scene");
}

/* clang-format off */
#define SCENE(function) {#function, function}
/* clang-format on */
#define SCENES(...)                                                       \
    int main(int argc, char **argv)                                       \
    {                                                                     \
        static const struct scene scenes[] = {__VA_ARGS__, {NULL, NULL}}; \
        (void)argc;                                                       \
        find_scene(scenes, argv)->play();                                 \
        scrub_stack();                                                    \
        return 0;                                                         \
    }

#endif
