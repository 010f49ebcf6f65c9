/* expect: overflow verdict=debug,guard */
/* Writes past a block that is never freed, so only the check at exit can see it. */
#include "fixture.h"

volatile char *text;

int main(void)
{
    text = make_block(100);
    text[100] = '\0';
    return 0;
}
