/* expect: leak blocks=1 bytes=100 in=lose_buffer */
/* Leaks, and closes stderr in an atexit handler as GNU coreutils do (sort).
   The report must still reach the original stderr. */
#include "fixture.h"

NOINLINE void lose_buffer(void)
{
    memset(malloc(100), 'x', 100);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
}

static void close_streams(void)
{
    fclose(stdout);
    fclose(stderr);
}

int main(void)
{
    lose_buffer();
    atexit(close_streams);
    scrub_stack();
    return 0;
}
