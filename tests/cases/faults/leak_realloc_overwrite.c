/* expect: leak blocks=1 bytes=64 in=open_buffer */
/* The classic p = realloc(p, n): realloc fails, returns NULL, and the only
   pointer to the old block is overwritten. The allocator must not abort. */
#include <stdint.h>

#include "fixture.h"

char *volatile buffer;

NOINLINE void open_buffer(void)
{
    buffer = malloc(64);
}

NOINLINE void grow_buffer(size_t size)
{
    buffer = realloc(buffer, size);
}

int main(void)
{
    open_buffer();
    grow_buffer(SIZE_MAX / 4);
    scrub_stack();
    return buffer != NULL;
}
