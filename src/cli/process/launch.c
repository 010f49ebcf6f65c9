#include "cli/process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/cli.h"

#define SONAME "libphase.so.0"

enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

void launch_set_variable(const char *name, const char *value)
{
    if (setenv(name, value, true) != 0)
        cli_fail("cannot set %s: %s", name, strerror(errno));
}

static void prepend_to_variable(const char *name, const char *item)
{
    const char *rest = getenv(name);
    char *value = rest && *rest ? cli_format("%s:%s", item, rest) : cli_format("%s", item);
    launch_set_variable(name, value);
    free(value);
}

/* Relative to this program, so that a build folder and any prefix work, wherever they are moved. */
static bool find_library(char *found)
{
    static const char *const places[] = {"libphase.so", "../lib/" SONAME, "../lib/x86_64-linux-gnu/" SONAME,
                                         "../lib64/" SONAME, NULL};
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return false;
    bool exists = false;
    for (const char *const *place = places; !exists && *place; place++) {
        char *path = cli_format("%.*s%s", (int)(basename(self) - self), self, *place);
        exists = realpath(path, found) != NULL;
        free(path);
    }
    return exists;
}

static void preload(const char *given)
{
    char path[PATH_MAX];
    if (given && !realpath(given, path))
        cli_fail("--library %s: %s", given, strerror(errno));
    if (!given && !find_library(path))
        memcpy(path, SONAME, sizeof SONAME); /* the loader may know it */
    if (strchr(path, ':'))
        cli_fail("cannot preload %s: the loader cannot take a path with a colon", path);
    if (!strchr(path, ' ')) {
        prepend_to_variable("LD_PRELOAD", path);
        return;
    }
    /* A blank separates the items of LD_PRELOAD, but not those of LD_LIBRARY_PATH. */
    char *name = basename(path);
    name[-1] = '\0';
    prepend_to_variable("LD_PRELOAD", name);
    prepend_to_variable("LD_LIBRARY_PATH", path);
}

static void set_report_path(const char *path)
{
    struct buffer pattern = {0};
    for (; *path; path++)
        buffer_format(&pattern, *path == '%' ? "%%%c" : "%c", *path);
    launch_set_variable("PHASE_REPORT", buffer_text(&pattern));
    buffer_free(&pattern);
}

void launch_prepare(struct launch *launch, const char *report_path)
{
    preload(launch->library);
    set_report_path(report_path);
    launch_set_variable("PHASE_FORMAT", "json");
    /* Ours to apply, at the end: a leaky step would otherwise stop a script before the rest is checked. */
    unsetenv("PHASE_EXITCODE");
    /* Python otherwise keeps small objects in arenas of its own, where the library cannot see them. */
    if (!getenv("PYTHONMALLOC"))
        launch_set_variable("PYTHONMALLOC", "malloc");
    sigprocmask(SIG_SETMASK, NULL, &launch->signal_mask);
    launch->ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
}

void launch_take_signals(sigset_t *signals, const int *numbers)
{
    sigaddset(signals, SIGCHLD);
    for (struct sigaction action; *numbers; numbers++)
        if (sigaction(*numbers, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(signals, *numbers);
    sigprocmask(SIG_BLOCK, signals, NULL);
}

static void dump_no_core(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static void become_program(const struct launch *launch)
{
    if (launch->own_group)
        setpgid(0, 0);
    /* SIGKILL is the one signal that we cannot pass on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (launch->silent) {
        int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            dup2(nothing, stream);
        dump_no_core();
    }
    if (launch->ignores_children)
        (void)signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL);
    execvp(launch->command[0], launch->command);
}

pid_t launch_start(const struct launch *launch)
{
    int errors[2]; /* closed by a successful exec */
    pid_t pid = pipe2(errors, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        cli_fail("cannot start %s: %s", launch->command[0], strerror(errno));
    if (pid == 0) {
        become_program(launch);
        _exit(write(errors[1], &errno, sizeof errno) < 0);
    }
    close(errors[1]);
    int error;
    if (TEMP_FAILURE_RETRY(read(errors[0], &error, sizeof error)) > 0) {
        cli_say("cannot run %s: %s", launch->command[0], strerror(error));
        exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE);
    }
    close(errors[0]);
    return pid;
}

void launch_die_by(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    dump_no_core(); /* ours would overwrite the program's */
    (void)signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    (void)raise(number);
    _exit(STATUS_SIGNALLED + number);
}
