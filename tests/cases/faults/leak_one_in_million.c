/* expect: leak blocks=1 bytes=48 in=handle_request */
/* One call site allocates a million blocks and frees all but one.
   Sampling tools miss it or misjudge its size. */
#include "fixture.h"

NOINLINE void handle_request(int id)
{
    char *scratch = malloc(48);
    memset(scratch, 'x', 48);
    if (id == 654321)
        return;
    free(scratch);
}

int main(void)
{
    for (int id = 0; id < 1000000; id++)
        handle_request(id);
    scrub_stack();
    return 0;
}
