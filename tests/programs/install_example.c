/* Built against an installed libphase. It fails unless the library is really there. */
#include <phase.h>
#include <stddef.h>

int main(void)
{
    struct phase *phase = phase_begin("example");
    if (phase == NULL)
        return 1;
    phase_end(phase);
    return 0;
}
