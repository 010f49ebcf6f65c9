/* expect: leak blocks=3 bytes=600 in=start_job */
/* An ended thread's descriptor, which glibc keeps for reuse, still holds its argument and its result. They are the
 * program's only until the thread is joined. With no guard pages, the kernel shows all the stacks as one mapping. */
#include "fixture.h"

enum { JOINED = 3 };

static pthread_barrier_t all_started;

static void *run_job(void *job)
{
    pthread_barrier_wait(&all_started);
    return job;
}

NOINLINE pthread_t start_job(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setguardsize(&attributes, 0) == 0);
    CHECK(pthread_create(&thread, &attributes, run_job, malloc(200)) == 0);
    return thread;
}

int main(void)
{
    pthread_t threads[JOINED + 1];
    pthread_barrier_init(&all_started, NULL, JOINED + 1);
    for (int i = 0; i < JOINED + 1; i++)
        threads[i] = start_job();
    for (int i = 0; i < JOINED; i++)
        pthread_join(threads[i], NULL);
}
