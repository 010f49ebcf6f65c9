#include "cli/process/job.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/process/terminal.h"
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

static bool lend_terminal(const struct job *job)
{
    return getpgid(job->pid) == job->pid && getpgrp() == getpid() && terminal_pass(getpid(), job->pid);
}

static bool asks_for_terminal(int number)
{
    return number == SIGTTIN || number == SIGTTOU;
}

/* Stops us, so that the shell sees the job stop, and returns when we are continued. */
static void follow_stop(const struct job *job, int number)
{
    if (asks_for_terminal(number) && lend_terminal(job))
        return;
    if (number == SIGSTOP && (getpid() == 1 || !(terminal_serves(getpgrp()) || terminal_serves(job->pid))))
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

static void pass_on(struct job *job, const siginfo_t *signal)
{
    int number = signal->si_signo;
    if (number == SIGCHLD)
        return;
    bool to_group = witness_saw(number);
    pid_t group = getpgid(job->pid);
    if (signal->si_pid == getpid() || signal->si_pid == job->pid || (to_group && group == getpgrp()))
        return;
    if (asks_for_terminal(number) && signal->si_code == SI_KERNEL && terminal_pass(job->pid, getpgrp()))
        job->terminal_is_wanted = true;
    else if (signal->si_code == SI_QUEUE)
        sigqueue(job->pid, number, signal->si_value);
    else /* a program that made a group of its own would have led ours */
        kill(to_group && group == job->pid ? -group : job->pid, number);
}

/* As a container's first process we inherit every orphan, and one that stayed a zombie would seem to be running. */
static bool program_changed(struct job *job)
{
    for (pid_t child; (child = waitpid(-1, &job->status, WNOHANG | WUNTRACED)) > 0;)
        if (child == job->pid)
            return true;
    return false;
}

bool job_wait(struct job *job)
{
    siginfo_t signal;
    bool signalled = sigtimedwait(&job->signals, &signal, &tick) > 0;
    if (!job->terminal_is_wanted)
        lend_terminal(job);
    if (signalled)
        pass_on(job, &signal);
    if (!program_changed(job))
        return true;
    if (WIFSTOPPED(job->status)) {
        follow_stop(job, WSTOPSIG(job->status));
        return true;
    }
    terminal_pass(job->pid, getpgrp());
    witness_stop();
    return false;
}
