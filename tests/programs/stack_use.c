/* Prints how many bytes of a new thread's stack its first allocations and frees write. */
#include "fixture.h"

enum { PAINT = 0x55 };

static _Alignas(4096) char stack[1 << 18];

static void *allocate_every_size(void *unused)
{
    (void)unused;
    for (size_t size = 16; size < 1 << 26; size *= 2)
        free(realloc(calloc(1, size), 2 * size)); /* NOLINT(clang-analyzer-unix.Malloc): it does not fail */
    const char *deepest = stack;
    while (*deepest == PAINT)
        deepest++;
    printf("%td\n", (char *)__builtin_frame_address(0) - deepest);
    return NULL;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    memset(stack, PAINT, sizeof stack);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
    CHECK(pthread_create(&thread, &attributes, allocate_every_size, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
