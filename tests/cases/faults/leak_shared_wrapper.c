/* expect: leak blocks=10 bytes=560 in=leaky_caller */
/* Two callers alternate through one wrapper with the same size and stack depth.
   Only leaky_caller leaks; tidy_caller must not be blamed. */
#include "fixture.h"

NOINLINE void *xmalloc(size_t size)
{
    void *p = malloc(size);
    if (!p)
        abort();
    return p;
}

NOINLINE void tidy_caller(void)
{
    free(xmalloc(56));
}

NOINLINE void leaky_caller(void)
{
    memset(xmalloc(56), 'x', 56);
}

int main(void)
{
    for (int i = 0; i < 10; i++) {
        tidy_caller();
        leaky_caller();
    }
    tidy_caller();
    scrub_stack();
    return 0;
}
