/* Built twice, with different FRAME sizes: the same code addresses then need different rules. */
#include "fixture.h"

#ifndef FRAME
#define FRAME 200
#endif

void plugin_run(void)
{
    volatile char frame[FRAME];
    frame[0] = 0;
    free(malloc(16));
    if (getenv("PLUGIN_LEAKS"))
        lose_block(FRAME);
}
