/* expect: escape in=serve verdict=debug,guard */
/* Discards a phase while a global still points into it. */
#include "fixture.h"

#include <phase.h>

void *last_request;

NOINLINE void serve(void)
{
    struct phase *phase = phase_begin("request");
    last_request = make_block(40);
    phase_discard(phase);
}

int main(void)
{
    serve();
    return 0;
}
