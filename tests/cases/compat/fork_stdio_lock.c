/* fork() waits for the stdio list lock after the prepare handlers have run. A
 * thread that it is thereby waiting for must still be able to allocate. */
#include <sys/wait.h>

#include "fixture.h"

static void *flush_all(void *unused)
{
    fflush(NULL); /* holds the list lock while it waits for stdout */
    return unused;
}

static void *do_fork(void *status)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    if (pid > 0)
        waitpid(pid, status, 0);
    return NULL;
}

int main(void)
{
    alarm(40);
    pthread_t flusher, forker;
    int status = -1;
    flockfile(stdout); /* as getline() does while it grows its buffer */
    flusher = start_thread(flush_all, NULL);
    usleep(50000);
    forker = start_thread(do_fork, &status);
    usleep(50000);
    for (size_t size = 16; size <= 8 << 20; size *= 2)
        free(malloc(size));
    funlockfile(stdout);
    pthread_join(flusher, NULL);
    pthread_join(forker, NULL);
    if (status)
        errx(1, "fork failed (wait status %d)", status);
}
