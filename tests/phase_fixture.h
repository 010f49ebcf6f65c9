/* phase_fixture.h - what the test programs that call the API share. */
#ifndef TESTS_PHASE_FIXTURE_H
#define TESTS_PHASE_FIXTURE_H

#include "fixture.h"

#include <errno.h>
#include <malloc.h>
#include <phase.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define CHECK_FAILS(call, error) (errno = 0, CHECK(!(call) && errno == (error)))

/* One size for each way in which the heap stores a block. */
SHARED const size_t sizes[] = {1, 24, 1000, 5000, 40000, 300000};

/* libphase answers 0 for an address that is not a live block, and never reads it. */
SHARED NOINLINE bool is_live(const void *block)
{
    return malloc_usable_size((void *)block) > 0;
}

/* A block whose contents depend on its size, so that they can be checked later. */
SHARED NOINLINE void *make_filled(size_t size)
{
    void *block = malloc(size);
    CHECK(block);
    return memset(block, (int)(size % 199), size);
}

SHARED bool is_all(const void *block, size_t size, size_t byte)
{
    const unsigned char *bytes = (const unsigned char *)block;
    return !size || (bytes && bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

SHARED bool is_intact(const void *block, size_t size)
{
    return is_live(block) && is_all(block, size, size % 199);
}

SHARED void *on_another_thread(void *(*run)(void *), void *argument)
{
    void *result;
    CHECK(pthread_join(start_thread(run, argument), &result) == 0);
    return result;
}

/* A number below `bound`, by xorshift; `*state` is never 0. */
SHARED size_t random_below(uint64_t *state, size_t bound)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (*state >> 11) % bound;
}

#endif
