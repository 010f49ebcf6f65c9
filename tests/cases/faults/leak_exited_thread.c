/* expect: leak blocks=1 bytes=200 in=handle_job */
/* A thread loses a block, scrubs its stack, exits and is joined. */
#include "fixture.h"

NOINLINE void handle_job(void)
{
    memset(malloc(200), 'x', 200);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
}

void *thread_main(void *unused)
{
    handle_job();
    scrub_stack();
    return unused;
}

int main(void)
{
    pthread_t thread = start_thread(thread_main, NULL);
    return pthread_join(thread, NULL);
}
