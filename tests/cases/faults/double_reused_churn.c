/* expect: double-free in=second_free history=debug,guard */
/* 1000 blocks of the same size are allocated and freed between the two frees.
   Without delayed reuse the "first freed at" stack blames the wrong code. */
#include "fixture.h"

int main(void)
{
    void *p = make_block(40);
    first_free(p);
    for (int i = 0; i < 1000; i++)
        free(malloc(40));
    second_free(p);
    return 0;
}
