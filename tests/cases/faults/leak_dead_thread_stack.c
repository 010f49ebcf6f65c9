/* expect: leak blocks=1 bytes=200 in=handle_job */
/* The only pointer stays on a joined thread's stack, which glibc keeps mapped
   for reuse. Catches tools that treat every anonymous mapping as a root. */
#include "fixture.h"

NOINLINE int handle_job(void)
{
    /* Slot 0 is the deepest: thread exit code does not overwrite it. */
    void *volatile slots[1024];
    slots[0] = malloc(200);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    return slots[0] != NULL;
}

void *thread_main(void *unused)
{
    if (!handle_job())
        abort();
    return unused;
}

int main(void)
{
    pthread_t thread = start_thread(thread_main, NULL);
    return pthread_join(thread, NULL);
}
