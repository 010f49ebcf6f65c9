/* expect: leak blocks=15 bytes=360 in=build_tree */
/* Drops the root of a four-level binary tree: 1 direct and 14 indirect blocks,
   allocated from 15 different recursive stacks. One bug. */
#include "fixture.h"

struct node {
    struct node *left, *right;
    long value;
};

NOINLINE struct node *build_tree(int levels)
{
    if (levels == 0)
        return NULL;
    struct node *n = malloc(sizeof *n);
    n->value = levels;
    n->left = build_tree(levels - 1);
    n->right = build_tree(levels - 1);
    return n;
}

int main(void)
{
    build_tree(4);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    scrub_stack();
    return 0;
}
