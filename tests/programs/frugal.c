/* Makes no system call of its own, copes with NULL, and checks that no block's contents change. It loses 4321 bytes
 * and exits 0, or exits 3 when it could not get them. */
#include <errno.h>
#include <malloc.h>

#include "fixture.h"

enum { BLOCKS = 40 };

static void expect_filled(const char *block, size_t size, int fill)
{
    for (size_t at = 0; block && at < size; at += 509)
        CHECK(block[at] == (char)fill);
}

static char *filled(char *block, size_t size, int fill)
{
    CHECK(block || errno == ENOMEM);
    for (size_t at = 0; block && at < size; at += 509)
        block[at] = (char)fill;
    return block;
}

static size_t size_of(int index)
{
    return (size_t)24 << index / 2;
}

static void use_heap(void)
{
    char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        char *block = i % 2 ? calloc(1, size_of(i)) : memalign(64, size_of(i));
        expect_filled(block, i % 2 ? size_of(i) : 0, 0);
        blocks[i] = filled(block, size_of(i), i + 1);
    }
    for (int i = 0; i < BLOCKS; i++) {
        char *grown = blocks[i] && i % 2 ? realloc(blocks[i], 2 * size_of(i)) : NULL;
        blocks[i] = grown ? grown : blocks[i];
        expect_filled(blocks[i], size_of(i), i + 1);
        errno = EDOM;
        free(blocks[i]);
        CHECK(errno == EDOM);
    }
    explicit_bzero(blocks, sizeof blocks);
}

NOINLINE static int lose_if_possible(void)
{
    return filled(malloc(4321), 4321, 1) ? 0 : 3;
}

int main(void)
{
    use_heap();
    malloc_trim(0);
    use_heap(); /* calloc must not trust pages that the kernel refused to take back */
    int status = lose_if_possible();
    scrub_stack();
    return status;
}
