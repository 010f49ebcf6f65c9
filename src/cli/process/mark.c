#include "cli/process/mark.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process/proc.h"

/* glibc keeps this signal from programs, so it cannot clash with one of theirs. */
enum { MARK_SIGNAL = 32, LIVENESS_CHECK_MS = 100 };

struct exchange {
    pid_t pid, thread;
    int64_t deadline;
};

static bool is_named(pid_t pid, pid_t thread, const char *line)
{
    char *file = cli_format("task/%d/comm", thread);
    struct buffer name = {0};
    bool same = proc_read(&name, pid, file) && strcmp(buffer_text(&name), line) == 0;
    buffer_free(&name);
    free(file);
    return same;
}

static bool is_listener(pid_t pid, pid_t thread)
{
    return is_named(pid, thread, "libphase\n");
}

static bool has_library(pid_t thread)
{
    struct buffer maps = {0};
    bool has = proc_read(&maps, thread, "maps") && strstr(buffer_text(&maps), "/libphase.so");
    buffer_free(&maps);
    return has;
}

/* Returns 0 if there is none. The main thread is passed over: it has that name in a program called libphase. */
static pid_t find_listener(pid_t pid)
{
    char *folder = cli_format("/proc/%d/task", pid);
    struct buffer threads = {0};
    proc_list(&threads, folder);
    pid_t found = 0;
    for (size_t i = 0; !found && i < BUFFER_COUNT(&threads, pid_t); i++) {
        pid_t thread = BUFFER_ITEMS(&threads, pid_t)[i];
        if (thread != pid && is_listener(pid, thread))
            found = thread;
    }
    buffer_free(&threads);
    free(folder);
    /* That program's other threads inherit the name, and the signal would kill it. */
    return found && is_listener(pid, pid) && !has_library(found) ? 0 : found;
}

pid_t mark_target(pid_t pid)
{
    char *file = cli_format("task/%d/children", pid);
    struct buffer children = {0};
    if (is_named(pid, pid, "phase\n") && !find_listener(pid))
        proc_read(&children, pid, file);
    pid_t eldest = (pid_t)strtol(buffer_text(&children), NULL, 10);
    buffer_free(&children);
    free(file);
    return eldest > 0 ? eldest : pid;
}

static const char *wait_for_input(const struct exchange *exchange, int descriptor)
{
    for (;;) {
        /* Asked first, so that a process which answers and then ends is still heard. */
        bool alive = is_listener(exchange->pid, exchange->thread);
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, LIVENESS_CHECK_MS) > 0)
            return NULL;
        if (!alive)
            return "it ended before it answered";
        if (cli_now_ms() >= exchange->deadline)
            return "it did not answer in time; it may be stopped, or in another network namespace";
    }
}

static const char *read_answer(const struct exchange *exchange, int connection, struct buffer *answer)
{
    for (;;) {
        const char *problem = wait_for_input(exchange, connection);
        if (problem)
            return problem;
        char chunk[65536];
        ssize_t length = read(connection, chunk, sizeof chunk);
        if (length < 0 || answer->failed)
            return strerror(length < 0 ? errno : ENOMEM);
        if (length == 0)
            return answer->length ? NULL : "its answer was empty";
        buffer_add(answer, chunk, (size_t)length);
    }
}

/* Anyone can connect to an abstract socket, so only the process that was asked is believed. */
static const char *receive(const struct exchange *exchange, int listener, struct buffer *answer)
{
    const char *problem = NULL;
    for (bool heard = false; !heard && !(problem = wait_for_input(exchange, listener));) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return strerror(errno);
        struct ucred peer;
        heard = getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
                peer.pid == exchange->pid;
        if (heard)
            problem = read_answer(exchange, connection, answer);
        close(connection);
    }
    return problem;
}

static bool listen_and_signal(const struct exchange *exchange, int listener)
{
    unsigned token;
    if (getrandom(&token, sizeof token, 0) != sizeof token)
        return false;
    token = (token & INT_MAX) | 1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "libphase-mark-%d-%u", getpid(), token);
    siginfo_t request = {.si_signo = MARK_SIGNAL, .si_code = SI_QUEUE};
    request.si_pid = getpid();
    request.si_uid = getuid();
    request.si_value.sival_int = (int)token;
    return bind(listener, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
           listen(listener, SOMAXCONN) == 0 &&
           syscall(SYS_rt_tgsigqueueinfo, exchange->pid, exchange->thread, MARK_SIGNAL, &request) == 0;
}

const char *mark_request(pid_t pid, int timeout_ms, struct buffer *answer)
{
    struct exchange exchange = {.pid = pid, .thread = find_listener(pid), .deadline = cli_now_ms() + timeout_ms};
    if (!exchange.thread)
        return getpgid(pid) < 0 && errno == ESRCH
                   ? strerror(ESRCH)
                   : "it is not listening; start it with `phase run`, or under libphase with PHASE_INTERVAL=request";
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return strerror(errno);
    const char *problem =
        listen_and_signal(&exchange, listener) ? receive(&exchange, listener, answer) : strerror(errno);
    close(listener);
    return problem;
}
