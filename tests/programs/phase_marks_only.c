/* Strict C99, and C++ too. It only marks, so it links with nothing; it prints whether the library is there. */
#include <phase.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept[2];

int main(void)
{
    struct phase *phase;
    phase_mark("start");
    phase = phase_begin("job");
    kept[0] = malloc(11);
    {
        PHASE_SCOPE(inner, "inner");
        kept[1] = malloc(22);
    }
    puts(phase ? "present" : "absent");
    phase_end(phase);
    return 0;
}
