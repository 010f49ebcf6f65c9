#include "cli/process/job.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/process/witness.h"

static const struct timespec tick = {.tv_nsec = 100000000};

void job_start(struct job *job, const struct launch *launch)
{
    /* The stop signals too: the shell must not see us stop before an editor has put the terminal in order. */
    static const int passed_on[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT,
                                    SIGCONT, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGPIPE, 0};
    sigemptyset(&job->signals);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&job->signals, number);
    if (launch->options.signal)
        sigaddset(&job->signals, (int)launch->options.signal);
    launch_take_signals(&job->signals, passed_on);
    job->pid = launch_start(launch);
    /* Second, so that a signal which came before the program existed is passed on. */
    witness_start(launch->command);
}

static bool is_in_foreground(const struct job *job)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal < 0)
        return false;
    pid_t group = tcgetpgrp(terminal);
    close(terminal);
    return group == getpgrp() || group == getpgid(job->pid);
}

/* Stops us, so that the shell sees the job stop, and returns when we are continued. */
static void follow_stop(const struct job *job, int number)
{
    if (number == SIGSTOP && !is_in_foreground(job))
        return; /* someone is holding the program, and will continue it */
    sigset_t signals;
    sigset_t before;
    sigpending(&signals);
    if (sigismember(&signals, SIGCONT))
        return; /* the stop is over already */
    sigemptyset(&signals);
    sigaddset(&signals, number);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &signals, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
    sigpending(&signals);
    if (sigismember(&signals, SIGCONT))
        return;
    /* An orphaned group cannot stop, and nobody would continue the program. */
    nanosleep(&tick, NULL);
    kill(job->pid, SIGCONT);
}

static void pass_on(const struct job *job, const siginfo_t *signal)
{
    int number = signal->si_signo;
    if (number == SIGCHLD)
        return;
    bool to_group = witness_saw(number);
    pid_t group = getpgid(job->pid);
    if (signal->si_pid == getpid() || signal->si_pid == job->pid || (to_group && group == getpgrp()))
        return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(job->pid, number, signal->si_value);
    else /* a program that made a group of its own would have led ours */
        kill(to_group && group == job->pid ? -group : job->pid, number);
}

bool job_wait(struct job *job)
{
    siginfo_t signal;
    if (sigtimedwait(&job->signals, &signal, &tick) > 0)
        pass_on(job, &signal);
    if (waitpid(job->pid, &job->status, WNOHANG | WUNTRACED) != job->pid)
        return true;
    if (WIFSTOPPED(job->status)) {
        follow_stop(job, WSTOPSIG(job->status));
        return true;
    }
    witness_stop();
    return false;
}
