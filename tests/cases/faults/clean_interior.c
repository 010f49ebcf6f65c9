/* expect: clean */
/* Only interior pointers survive, as with length-prefixed strings and intrusive
   lists: one into a small block, one 3 MiB into a large block. */
#include "fixture.h"

char *volatile text;
char *volatile cursor;

NOINLINE void make_buffers(void)
{
    /* NOLINTNEXTLINE(bugprone-misplaced-pointer-arithmetic-in-alloc): deliberate */
    text = (char *)calloc(1, 100) + 19;
    /* NOLINTNEXTLINE(bugprone-misplaced-pointer-arithmetic-in-alloc): deliberate */
    cursor = (char *)calloc(1, 4 << 20) + (3 << 20);
}

int main(void)
{
    make_buffers();
    scrub_stack();
    return 0;
}
