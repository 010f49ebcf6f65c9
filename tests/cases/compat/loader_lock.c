/* A thread may allocate while it holds the loader's lock, as dlclose() and symbol
 * walkers do. So malloc must never wait for that lock while holding its own. */
#include <err.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t ready, inside;

static int callback(struct dl_phdr_info *info, size_t length, void *data)
{
    (void)info, (void)length, (void)data;
    sem_post(&inside);
    usleep(100000); /* main enters malloc meanwhile */
    for (size_t size = 16; size <= 64 << 20; size *= 2)
        free(malloc(size));
    return 1;
}

static void *walker(void *unused)
{
    sem_wait(&ready);
    dl_iterate_phdr(callback, NULL);
    return unused;
}

/* Unwinders block every signal while they hang; this thread receives the alarm. */
static void *watchdog(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    alarm(40);
    pthread_t thread;
    sem_init(&ready, 0, 0);
    sem_init(&inside, 0, 0);
    if (pthread_create(&thread, NULL, watchdog, NULL) || pthread_create(&thread, NULL, walker, NULL))
        errx(1, "pthread_create failed");
    sem_post(&ready);
    sem_wait(&inside);
    for (size_t size = 16; size <= 64 << 20; size *= 2)
        free(malloc(size));
    pthread_join(thread, NULL);
}
