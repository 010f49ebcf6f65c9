/* expect: clean */
/* A coroutine stack from the heap, with a guard page. From Linux 6.13, madvise makes one that no list of mappings
 * shows. */
#include <sys/mman.h>

#include "fixture.h"

enum { SIZE = 65536, PAGE = 4096, INSTALL_GUARD = 102 };

static void **volatile stack;

int main(void)
{
    stack = aligned_alloc(PAGE, SIZE);
    stack[SIZE / sizeof *stack - 1] = malloc(100);
    CHECK(madvise(stack, PAGE, INSTALL_GUARD) == 0 || mprotect(stack, PAGE, PROT_NONE) == 0);
}
