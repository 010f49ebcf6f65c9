/* Memory allocated by a thread that then sleeps, and freed by another, must be
 * reused or returned without the sleeper calling the allocator again. */
/* except guard: each block takes a page, and stays in quarantine */
#include <semaphore.h>

#include "fixture.h"

enum { THREADS = 6, BLOCKS = 16384, SIZE = 1000, BATCH_KIB = BLOCKS * SIZE / 1024 };
static void *block[BLOCKS];
static sem_t filled;

static void *fill_then_sleep(void *unused)
{
    for (int i = 0; i < BLOCKS; i++)
        block[i] = memset(malloc(SIZE), 1, SIZE);
    sem_post(&filled);
    pause();
    return unused;
}

int main(void)
{
    alarm(40);
    sem_init(&filled, 0, 0);
    long before = rss_kib();
    for (int t = 0; t < THREADS; t++) {
        start_thread(fill_then_sleep, NULL);
        sem_wait(&filled);
        for (int i = 0; i < BLOCKS; i++)
            free(block[i]);
    }
    long grown = rss_kib() - before;
    if (grown > 3 * BATCH_KIB)
        errx(1, "at most %d KiB was ever live, yet RSS grew by %ld KiB", BATCH_KIB, grown);
}
