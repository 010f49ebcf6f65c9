/* expect: double-free in=second_free verdict=debug,guard */
/* 1000 live blocks of the same size are allocated between the two frees. Without
   delayed reuse the second free silently releases someone else's block. */
#include "fixture.h"

void *volatile others[1000];

int main(void)
{
    void *p = make_block(40);
    first_free(p);
    for (int i = 0; i < 1000; i++)
        others[i] = malloc(40);
    second_free(p);
    return 0;
}
