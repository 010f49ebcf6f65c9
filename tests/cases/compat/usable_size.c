/* Blocks from every entry point, old ones included, must belong to one heap, and
 * all malloc_usable_size() bytes must be writable and survive realloc. */
#include <err.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KINDS = 7, BLOCKS = 3 * KINDS };

static void *allocate(int kind, size_t size)
{
    void *p;
    switch (kind) {
    case 0:
        return malloc(size);
    case 1:
        return calloc(size, 1);
    case 2:
        return reallocarray(NULL, size, 1);
    case 3:
        return memalign(256, size);
    case 4:
        return posix_memalign(&p, 64, size) ? NULL : p;
    case 5:
        return valloc(size);
    default:
        return pvalloc(size);
    }
}

int main(void)
{
    alarm(40);
    if (malloc_usable_size(NULL))
        errx(1, "NULL has a usable size");
    for (size_t size = 1; size < 400000; size = size * 3 + 1) {
        char *block[BLOCKS];
        size_t usable[BLOCKS];
        for (int i = 0; i < BLOCKS; i++) {
            block[i] = allocate(i % KINDS, size);
            usable[i] = malloc_usable_size(block[i]);
            if (usable[i] < size)
                errx(1, "kind %d: asked for %zu, usable %zu", i % KINDS, size, usable[i]);
            memset(block[i], i + 1, usable[i]);
        }
        for (int i = 0; i < BLOCKS; i++) {
            char *p = realloc(block[i], usable[i] * 2);
            for (size_t at = 0; at < usable[i]; at++)
                if (!p || p[at] != i + 1)
                    errx(1, "kind %d, size %zu: usable byte %zu lost", i % KINDS, size, at);
            free(p);
        }
    }
}
