/* expect: clean */
/* The only pointer is in an anonymous mapping the program made itself,
   as with CPython's pymalloc arenas and JIT heaps. */
#include <sys/mman.h>

#include "fixture.h"

void **volatile arena;

NOINLINE void fill_arena(void)
{
    arena = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED)
        abort();
    arena[5000] = calloc(1, 600);
}

int main(void)
{
    fill_arena();
    scrub_stack();
    return 0;
}
