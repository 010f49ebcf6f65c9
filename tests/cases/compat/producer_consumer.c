/* When one thread only allocates and another only frees, memory use must follow
 * the short queue between them, not the 200 MiB that passes through it. */
/* except guard: each block takes a page, and stays in quarantine */
#include "fixture.h"

enum { BATCH = 1000, ROUNDS = 200, LIMIT_KIB = 24 << 10 };
static void *queue[2][BATCH];
static pthread_barrier_t handover;

static void *consumer(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&handover);
        for (int i = 0; i < BATCH; i++)
            free(queue[round % 2][i]);
    }
    pthread_barrier_wait(&handover); /* stays alive until RSS has been read */
    return unused;
}

int main(void)
{
    alarm(40);
    long before = rss_kib();
    pthread_barrier_init(&handover, NULL, 2);
    pthread_t thread = start_thread(consumer, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BATCH; i++) {
            size_t size = 64 + i * 2;
            queue[round % 2][i] = memset(malloc(size), 1, size);
        }
        pthread_barrier_wait(&handover);
    }
    long grown = rss_kib() - before;
    pthread_barrier_wait(&handover);
    pthread_join(thread, NULL);
    if (grown > LIMIT_KIB)
        errx(1, "a 2 MiB queue costs %ld KiB", grown);
}
