/* unit.h - cmocka with the headers that it needs first, and seeded randomness for property tests. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* TEST_SEED=N tries another sequence; the seed is printed so that a failure can be repeated. */
static inline uint64_t unit_seed(void)
{
    const char *text = getenv("TEST_SEED");
    uint64_t seed = text ? strtoull(text, NULL, 10) : 1;
    print_message("TEST_SEED=%llu\n", (unsigned long long)seed);
    return seed;
}

/* A number from 0 to `bound` - 1, by splitmix64. */
static inline uint64_t unit_random(uint64_t *state, uint64_t bound)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
