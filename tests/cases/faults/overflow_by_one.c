/* expect: overflow verdict=debug,guard */
/* Writes a string's terminator one byte past a block whose size is not a multiple of the alignment. */
#include "fixture.h"

int main(void)
{
    volatile char *text = make_block(21);
    text[21] = '\0';
    first_free((void *)text);
    return 0;
}
