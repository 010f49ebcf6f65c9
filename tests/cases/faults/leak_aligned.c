/* expect: leak blocks=4 bytes=1112 in=lose_aligned */
/* Loses one block each from posix_memalign (100), aligned_alloc (512),
   memalign (200) and valloc (300). Padding must not be counted. */
#include <malloc.h>
#include <stdint.h>

#include "fixture.h"

NOINLINE int lose_aligned(void)
{
    void *p;
    int bad = posix_memalign(&p, 64, 100) != 0 || (uintptr_t)p % 64;
    bad |= (uintptr_t)aligned_alloc(256, 512) % 256 != 0;
    bad |= (uintptr_t)memalign(1024, 200) % 1024 != 0;
    bad |= (uintptr_t)valloc(300) % 4096 != 0;
    return bad;
}

int main(void)
{
    int bad = lose_aligned();
    scrub_stack();
    return bad;
}
