/* A leaking program may close stderr, get descriptor 2 for a data file and change
 * directory. No exit report may land in that file or in the new directory. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    alarm(40);
    char directory[] = "scratch-XXXXXX";
    int data = memfd_create("data", 0);
    if (data < 0 || !mkdtemp(directory))
        err(1, "cannot set up");
    pid_t pid = fork();
    if (pid == 0) {
        alarm(40);
        for (int i = 0; i < 100; i++)
            if (!malloc(1000))
                abort();
        close(2);
        exit(dup(data) != 2 || write(2, "payload", 7) != 7 || chdir(directory));
    }
    int status = -1;
    if (pid > 0)
        waitpid(pid, &status, 0);
    if (rmdir(directory))
        err(1, "something was left in %s", directory);
    off_t size = lseek(data, 0, SEEK_END);
    if (size != 7)
        errx(1, "the 7-byte data file now holds %ld bytes", (long)size);
    if (status)
        errx(1, "child failed (wait status %d)", status);
}
