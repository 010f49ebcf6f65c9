/* A thread may allocate in key destructors up to the last round, even if that is
 * its first allocation, and must not leave per-thread state behind by doing so. */
/* except debug,guard: the quarantine holds freed blocks */
#include <limits.h>

#include "fixture.h"

enum { THREADS = 2000, LIMIT_KIB = 4096 };
static pthread_key_t key;

static void allocate(void)
{
    for (size_t size = 16; size <= 8192; size *= 2) {
        void *p = malloc(size);
        if (!p)
            errx(1, "malloc failed in an exiting thread");
        free(memset(p, 1, size));
    }
}

static void destructor(void *round)
{
    if ((long)round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, (char *)round + 1);
    else
        allocate();
}

static void *worker(void *allocate_early)
{
    if (allocate_early)
        allocate();
    pthread_setspecific(key, (void *)1);
    return NULL;
}

int main(void)
{
    alarm(40);
    long before = rss_kib();
    pthread_key_create(&key, destructor);
    for (long i = 0; i < THREADS; i++) {
        pthread_t thread = start_thread(worker, (void *)(i % 2));
        pthread_join(thread, NULL);
    }
    long grown = rss_kib() - before;
    if (grown > LIMIT_KIB)
        errx(1, "%d finished threads left %ld KiB behind", THREADS, grown);
}
