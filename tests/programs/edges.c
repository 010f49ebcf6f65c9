/* Prints what the malloc family does with edge cases. The test wants the same text from glibc and from libphase. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>

#include "fixture.h"

static const size_t sizes[] = {0, 1, 24, 4096, 100000, 5 << 20, PTRDIFF_MAX, 1UL << 63, SIZE_MAX - 4095, SIZE_MAX};
static const size_t alignments[] = {0, 1, 2, 3, 4, 8, 16, 24, 48, 4096, 65536, 4 << 20, 1UL << 62, 1UL << 63, SIZE_MAX};

#define END_OF(array) ((array) + sizeof(array) / sizeof *(array))

static size_t promised_alignment(size_t asked)
{
    size_t alignment = 16;
    while (alignment < asked)
        alignment *= 2;
    return alignment;
}

static void show(const char *call, size_t size, size_t alignment, void *block)
{
    printf("%s, size %#zx, alignment %#zx: %s, errno %d\n", call, size, alignment, block ? "a block" : "NULL", errno);
    CHECK(!block || ((uintptr_t)block % promised_alignment(alignment) == 0 && malloc_usable_size(block) >= size));
    free(block);
}

#define SHOW(call, size, alignment) (errno = 0, show(#call, size, alignment, call))

static void *resized(size_t size)
{
    void *old = malloc(100), *block = realloc(old, size);
    if (!block && size)
        free(old);
    return block;
}

static void plain(void)
{
    for (const size_t *size = sizes; size < END_OF(sizes); size++) {
        SHOW(malloc(*size), *size, 0);
        SHOW(calloc(1, *size), *size, 0);
        SHOW(calloc(*size, 0), 0, 0);
        SHOW(calloc(*size, 2), *size, 0);
        SHOW(realloc(NULL, *size), *size, 0);
        SHOW(resized(*size), *size, 0);
        SHOW(reallocarray(NULL, *size, 2), *size, 0);
        SHOW(valloc(*size), *size, 4096);
        SHOW(pvalloc(*size), (*size + 4095) & -4096UL, 4096);
    }
}

static void aligned(void)
{
    for (const size_t *size = sizes; size < END_OF(sizes); size++)
        for (const size_t *alignment = alignments; alignment < END_OF(alignments); alignment++) {
            SHOW(memalign(*alignment, *size), *size, *alignment);
            SHOW(aligned_alloc(*alignment, *size), *size, *alignment);
            void *block = &block;
            int result = posix_memalign(&block, *alignment, *size);
            CHECK(result == 0 || block == &block);
            errno = result;
            show("posix_memalign", *size, *alignment, result ? NULL : block);
        }
}

static void reused_memory_is_zeroed(void)
{
    for (size_t size = 1; size < 20000000; size += 1 + size / 3) {
        free(memset(malloc(size), 0xff, size));
        char *block = calloc(1, size);
        printf("%zu: %d\n", size, block[0] == 0 && memcmp(block, block + 1, size - 1) == 0);
        free(block);
    }
}

/* glibc exports these, and no header declares them */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), *__libc_valloc(size_t), *__libc_pvalloc(size_t);
void __libc_free(void *);

static void internal_names(void)
{
    SHOW(__libc_malloc(10), 10, 0);
    SHOW(__libc_calloc(10, 10), 100, 0);
    SHOW(__libc_realloc(malloc(10), 5000), 5000, 0);
    SHOW(__libc_memalign(256, 10), 10, 256);
    SHOW(__libc_valloc(10), 10, 4096);
    SHOW(__libc_pvalloc(10), 4096, 4096);
    __libc_free(malloc(10));
    printf("mallopt: %d\n", mallopt(M_ARENA_MAX, 1));
}

SCENES(SCENE(plain), SCENE(aligned), SCENE(reused_memory_is_zeroed), SCENE(internal_names))
