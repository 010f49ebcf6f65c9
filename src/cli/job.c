#include "cli/job.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct timespec tick = {.tv_nsec = 100000000};

void job_start(struct job *job, const struct launch *launch)
{
    /* SIGTTOU is taken so that we can write, and take the terminal back, while the program has it. */
    static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                    SIGABRT, SIGCONT, SIGWINCH, SIGTSTP, SIGTTOU, SIGPIPE, 0};
    *job = (struct job){.own_group = launch->own_group, .terminal = open("/dev/tty", O_RDWR | O_CLOEXEC)};
    sigemptyset(&job->signals);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&job->signals, number);
    if (launch->options.signal)
        sigaddset(&job->signals, (int)launch->options.signal);
    launch_take_signals(&job->signals, passed_on);
    job->pid = launch_start(launch);
}

static bool has_terminal(const struct job *job, pid_t group)
{
    return job->terminal >= 0 && tcgetpgrp(job->terminal) == group;
}

static void take_terminal_back(const struct job *job)
{
    if (job->own_group && has_terminal(job, job->pid))
        tcsetpgrp(job->terminal, getpgrp());
}

/* Stops us, so that the shell sees the job stop, and returns when we are continued. */
static void stop_with(const struct job *job, int number)
{
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, number);
    /* The terminal would have stopped the rest of our pipeline too. */
    kill(job->own_group && job->terminal >= 0 ? 0 : getpid(), number);
    sigprocmask(SIG_UNBLOCK, &stop, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void follow_stop(const struct job *job, int number)
{
    if (number == SIGSTOP && !has_terminal(job, job->pid))
        return; /* someone is holding the program, and will continue it */
    bool needs_terminal = job->own_group && (number == SIGTTIN || number == SIGTTOU);
    take_terminal_back(job);
    if (!needs_terminal || !has_terminal(job, getpgrp())) {
        stop_with(job, number);
        nanosleep(&tick, NULL); /* an orphaned group cannot stop, and must not spin */
    }
    if (needs_terminal && has_terminal(job, getpgrp()))
        tcsetpgrp(job->terminal, job->pid);
    kill(job->own_group ? -job->pid : job->pid, SIGCONT);
}

static bool is_interrupt(int number)
{
    return number == SIGINT || number == SIGTERM;
}

static void pass_on(const struct job *job, const siginfo_t *signal)
{
    int number = signal->si_signo;
    bool from_terminal = signal->si_code == SI_KERNEL;
    if (number == SIGCHLD || signal->si_pid == getpid() || (from_terminal && !job->own_group))
        return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(job->pid, number, signal->si_value);
    else
        kill(job->own_group && (from_terminal || number == SIGTSTP || number == SIGCONT) ? -job->pid : job->pid,
             number);
}

enum job_news job_wait(struct job *job)
{
    if (job->held_signal)
        kill(-job->pid, job->held_signal);
    job->held_signal = 0;
    siginfo_t signal;
    if (sigtimedwait(&job->signals, &signal, &tick) > 0) {
        if (job->own_group && is_interrupt(signal.si_signo)) {
            job->held_signal = signal.si_signo;
            return JOB_INTERRUPTED;
        }
        pass_on(job, &signal);
    }
    if (waitpid(job->pid, &job->status, WNOHANG | WUNTRACED) != job->pid)
        return JOB_RUNNING;
    if (WIFSTOPPED(job->status)) {
        follow_stop(job, WSTOPSIG(job->status));
        return JOB_RUNNING;
    }
    take_terminal_back(job);
    return JOB_ENDED;
}
