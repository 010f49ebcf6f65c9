/* expect: clean */
/* The only pointer is on the stack of a thread still running at exit. */
#include <semaphore.h>

#include "fixture.h"

static sem_t ready;

void *thread_main(void *unused)
{
    void *volatile held = calloc(1, 300);
    sem_post(&ready);
    while (held)
        pause();
    return unused;
}

int main(void)
{
    sem_init(&ready, 0, 0);
    start_thread(thread_main, NULL);
    while (sem_wait(&ready) != 0)
        continue;
    return 0;
}
