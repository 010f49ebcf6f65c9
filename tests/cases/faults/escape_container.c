/* expect: escape in=serve verdict=debug,guard */
/* Resets a phase while a table made outside it points into the middle of one of its blocks. */
#include "fixture.h"

#include <phase.h>

char **table;

NOINLINE void serve(struct phase *phase)
{
    table[3] = (char *)make_block(40) + 8;
    phase_reset(phase);
}

int main(void)
{
    table = calloc(10, sizeof *table);
    PHASE_SCOPE(phase, "request");
    serve(phase);
    return 0;
}
