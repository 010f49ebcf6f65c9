/* Unless asked, the allocator must leave no trace at the start of main: errno is
 * 0, no signal has a handler, and descriptor 3 is free. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int errno_at_start = errno;
    alarm(40);
    if (argc == 1) { /* start again without inherited descriptors */
        closefrom(3);
        execl("/proc/self/exe", argv[0], "clean", NULL);
        err(1, "cannot restart");
    }
    free(malloc(1 << 20));
    if (errno_at_start)
        errx(1, "errno is %d at the start of main", errno_at_start);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            errx(1, "signal %d already has a handler", number);
    }
    if (dup(2) != 3)
        errx(1, "descriptor 3 is already taken");
}
