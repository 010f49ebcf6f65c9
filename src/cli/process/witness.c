#include "cli/process/witness.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

static pid_t witness;
static int channel = -1;

/* `pkill phase` must not hit us both, or it would pass for a signal to the group. */
static void change_name(char **command)
{
    static const char name[] = "witness";
    while (command[1])
        command++;
    size_t room = (size_t)(*command + strlen(*command) - program_invocation_name);
    strncpy(program_invocation_name, name, room);
    prctl(PR_SET_NAME, name);
}

static _Noreturn void answer_questions(int questions)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    dup2(questions, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; recv(STDIN_FILENO, &number, sizeof number, 0) > 0;) {
        sigemptyset(&signals);
        sigaddset(&signals, number);
        bool saw = sigtimedwait(&signals, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(char **command)
{
    int ends[2];
    witness = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (witness < 0)
        cli_fail("cannot start a process: %s", strerror(errno));
    if (witness == 0) {
        change_name(command);
        answer_questions(ends[1]);
    }
    close(ends[1]);
    channel = ends[0];
    /* Someone may stop the group and continue only us. */
    setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
}

bool witness_saw(int number)
{
    bool saw = false;
    while (recv(channel, &saw, sizeof saw, MSG_DONTWAIT) > 0)
        continue; /* an answer that came too late */
    return send(channel, &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
           TEMP_FAILURE_RETRY(recv(channel, &saw, sizeof saw, 0)) > 0 && saw;
}

void witness_stop(void)
{
    close(channel);
    if (waitpid(witness, NULL, WNOHANG) != 0)
        return;             /* its pid may be another's by now */
    kill(witness, SIGCONT); /* it ends when the channel closes */
    waitpid(witness, NULL, 0);
}
