/* measure SECONDS [VARIABLE=VALUE...] COMMAND...: runs a command, then prints its wall time and peak resident memory.
 * The variables reach only the command, so the allocator under test is not loaded here. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "programs/bench.h"

static pid_t child;

static void kill_child(int number)
{
    (void)number;
    kill(child, SIGKILL); /* NOLINT(bugprone-signal-handler): kill is async-signal-safe */
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    double start = seconds_now();
    CHECK((child = fork()) >= 0);
    if (child == 0) {
        char **word = argv + 2;
        while (word[1] && strchr(*word, '='))
            putenv(*word++);
        execvp(*word, word);
        err(127, "%s", *word);
    }
    signal(SIGALRM, kill_child);
    alarm((unsigned)atoi(argv[1]));
    int status;
    struct rusage usage;
    CHECK(wait4(child, &status, 0, &usage) == child);
    printf("\nwall: %.6f s\npeak: %ld\n", seconds_now() - start, usage.ru_maxrss);
    return status != 0;
}
