/* expect: overflow in=serve verdict=debug,guard */
/* Writes past a block that goes with its phase. */
#include "fixture.h"

#include <phase.h>

NOINLINE void serve(void)
{
    PHASE_SCOPE_DISCARD(phase, "request");
    ((volatile char *)make_block(21))[21] = '\0';
} /* NOLINT(clang-analyzer-unix.Malloc): the discard frees it */

int main(void)
{
    serve();
    return 0;
}
