/* expect: clean */
/* A list that is never freed but stays reachable from a global. */
#include "fixture.h"

struct node {
    struct node *next;
    long value;
};

struct node *volatile head;

NOINLINE void push(long value)
{
    struct node *n = malloc(sizeof *n);
    *n = (struct node){head, value};
    head = n;
}

int main(void)
{
    for (long i = 0; i < 10; i++)
        push(i);
    scrub_stack();
    return 0;
}
