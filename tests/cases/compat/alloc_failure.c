/* Impossible requests must fail with ENOMEM rather than wrap round or abort,
 * and must leave the caller's block and output pointer untouched. */
#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST_FAIL(call)                                                          \
    do {                                                                         \
        errno = 0;                                                               \
        void *got = (call);                                                      \
        if (got || errno != ENOMEM)                                              \
            errx(1, "%s, size %#zx: got %p, errno %d", #call, size, got, errno); \
    } while (0)

int main(void)
{
    alarm(40);
    static const volatile size_t sizes[] = {SIZE_MAX, SIZE_MAX - 4096, PTRDIFF_MAX, 1UL << 60};
    char *kept = strdup("kept");
    void *out = kept;
    for (int i = 0; i < 4; i++) {
        size_t size = sizes[i];
        MUST_FAIL(malloc(size));
        MUST_FAIL(calloc(size, 16));
        MUST_FAIL(realloc(kept, size));
        MUST_FAIL(reallocarray(kept, size, 16));
        MUST_FAIL(memalign(4096, size));
        if (posix_memalign(&out, 64, size) != ENOMEM || out != kept)
            errx(1, "posix_memalign mishandled size %#zx", size);
    }
    if (posix_memalign(&out, 24, 8) != EINVAL || out != kept)
        errx(1, "posix_memalign mishandled a bad alignment");
    if (strcmp(kept, "kept") != 0)
        errx(1, "a failed realloc damaged the block");
    free(kept);
}
