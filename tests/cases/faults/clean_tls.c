/* expect: clean */
/* The only pointer is in a thread-local variable of the main thread. */
#include "fixture.h"

_Thread_local void *volatile cache;

NOINLINE void fill_cache(void)
{
    cache = calloc(1, 120);
}

int main(void)
{
    fill_cache();
    scrub_stack();
    return 0;
}
