/* expect: double-free in=second_free */
/* Twenty other blocks of the same size are freed around the first free, so
   the block is in a glibc fastbin but not at its head. */
#include "fixture.h"

int main(void)
{
    void *others[20];
    for (int i = 0; i < 20; i++)
        others[i] = malloc(40);
    void *p = make_block(40);

    for (int i = 0; i < 10; i++)
        free(others[i]);
    first_free(p);
    for (int i = 10; i < 20; i++)
        free(others[i]);
    second_free(p);
    return 0;
}
