/* job.h - stands between the user and a launched program: signals and stopping.
 *
 * The program stays in our process group, so the terminal and the shell treat it as they would without us. We pass on
 * only the signals that it did not get itself, and stop when it stops.
 *
 * Where we lead that group, the program would have led it, and making a group of its own would have changed nothing.
 * So a program that does so, as `timeout` does, is lent the terminal. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "cli/process/launch.h"

struct job {
    pid_t pid;
    int status; /* from waitpid, once it has ended */
    sigset_t signals;
    bool terminal_is_wanted; /* by another process in our group, such as a pager */
};

void job_start(struct job *job, const struct launch *launch);
/* Waits for a fraction of a second at most, and returns whether the program is still there. */
bool job_wait(struct job *job);

#endif
