/* bench.h - what the benchmark programs share. A program that prints a `time:` or a `memory:` line is judged by it,
 * in place of its wall time or its peak; the rest of its output must be the same under every allocator. */
#ifndef BENCH_H
#define BENCH_H

#include <stdint.h>
#include <time.h>

#include "fixture.h"

SHARED double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

SHARED uint64_t bench_seed(void)
{
    return scene_arguments[0] ? strtoull(scene_arguments[0], NULL, 10) : 1;
}

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

/* Mostly small, with a tail up to 4 KiB. */
static inline size_t random_size(uint64_t *state)
{
    uint32_t r = next_random(state);
    return 8 + (r >> 8) % (r % 64 == 0 ? 4096 : r % 8 == 0 ? 512 : 96);
}

SHARED void print_checksum(uint64_t sum)
{
    printf("%llu\n", (unsigned long long)sum);
}

/* Prints the best of several rounds, for each of the `count` things that a round does. */
SHARED void print_nanoseconds_each(void (*round)(void), int rounds, double count)
{
    double best = 1e9;
    while (rounds--) {
        double start = seconds_now();
        round();
        double taken = seconds_now() - start;
        best = taken < best ? taken : best;
    }
    printf("time: %.3f ns\n", best * 1e9 / count);
}

#endif
