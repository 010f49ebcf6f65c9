/* Hundreds of idle threads that each hold a few small blocks of different sizes
 * must cost under 64 KiB apiece, stack included. */
#include "fixture.h"

enum { THREADS = 400, SIZES = 8, LIMIT_KIB = 64 };
static pthread_barrier_t barrier;

static void *worker(void *unused)
{
    void *block[SIZES];
    for (int i = 0; i < SIZES; i++)
        block[i] = memset(malloc(16 << i), 1, 16 << i);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < SIZES; i++)
        free(block[i]);
    return unused;
}

int main(void)
{
    alarm(40);
    pthread_t thread[THREADS];
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 256 << 10);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    long before = rss_kib();
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&thread[i], &attr, worker, NULL))
            errx(1, "pthread_create failed");
    pthread_barrier_wait(&barrier);
    long each = (rss_kib() - before) / THREADS;
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(thread[i], NULL);
    if (each >= LIMIT_KIB)
        errx(1, "each idle thread costs %ld KiB", each);
}
