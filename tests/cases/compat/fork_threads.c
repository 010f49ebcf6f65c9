/* A child forked while other threads are inside the allocator must be able to
 * allocate any size and to free blocks made by the threads that vanished. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fixture.h"

enum { THREADS = 2, FORKS = 100, BATCH = 128 };
static void *_Atomic inherited[THREADS];
static atomic_bool stop;

static void churn(void)
{
    void *block[BATCH];
    for (int i = 0; i < BATCH; i++)
        block[i] = malloc((size_t)16 << i % 16);
    for (int i = 0; i < BATCH; i++)
        free(block[i]);
}

static void *worker(void *index)
{
    inherited[(long)index] = malloc(100);
    while (!stop)
        churn();
    return NULL;
}

int main(void)
{
    alarm(40);
    pthread_t thread[THREADS];
    for (long i = 0; i < THREADS; i++)
        thread[i] = start_thread(worker, (void *)i);
    for (int round = 0; round < FORKS; round++) {
        pid_t pid = fork();
        if (pid == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL); /* a hung unwinder blocks other signals */
            alarm(20);
            for (int i = 0; i < THREADS; i++)
                free(inherited[i]);
            churn();
            _exit(0);
        }
        int status = -1;
        if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
            errx(1, "child %d hung or crashed (wait status %d)", round, status);
    }
    stop = 1;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(thread[i], NULL);
        free(inherited[i]);
    }
}
