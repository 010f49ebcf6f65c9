/* job.h - stands between the user and a launched program: signals, the terminal, and stopping.
 *
 * A terminal sends Ctrl-C to its whole foreground process group, which would kill the program before it could be asked
 * for a report. So the program gets a group of its own, we stay in the foreground, and signals are passed on. When the
 * program needs the terminal, the kernel stops it; it is then given the terminal, and gets Ctrl-C directly. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "cli/launch.h"

struct job {
    pid_t pid;
    int status; /* from waitpid, once it has ended */
    bool own_group;
    int terminal; /* -1 if there is none */
    sigset_t signals;
    int held_signal;
};

enum job_news {
    JOB_RUNNING,
    JOB_INTERRUPTED, /* the signal is passed on by the next job_wait */
    JOB_ENDED,
};

void job_start(struct job *job, const struct launch *launch);
/* Waits for a fraction of a second at most. */
enum job_news job_wait(struct job *job);

#endif
