#include "check/sink.h"

#include "check/settings.h"
#include "os/report_file.h"
#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* A file that we hold on a high descriptor. */
struct outlet {
    int descriptor;
    dev_t device;
    ino_t inode;
    mode_t mode; /* 0 when there is no such file */
};

static struct outlet first_stderr = {.descriptor = -1}, kept_file = {.descriptor = -1};
static char stderr_path[PATH_MAX]; /* only for live reports, which a daemon writes long after it closed everything */

static bool is_outlet(const struct outlet *outlet, int descriptor)
{
    struct stat status = {0};
    return descriptor >= 0 && outlet->mode && SYSCALL(fstat, descriptor, &status) == 0 &&
           status.st_dev == outlet->device && status.st_ino == outlet->inode;
}

/* A program that inherited the same file may have put it on our number, but not with close-on-exec. */
static bool is_held(const struct outlet *outlet)
{
    return is_outlet(outlet, outlet->descriptor) && SYSCALL(fcntl, outlet->descriptor, F_GETFD) == FD_CLOEXEC;
}

static void hold(struct outlet *outlet, int descriptor)
{
    enum { HIGHEST = 1024, ROOM = 16 }; /* higher would make every fork copy a longer table */
    struct stat status = {0};
    struct rlimit files = {0};
    if (SYSCALL(fstat, descriptor, &status) != 0)
        return;
    SYSCALL(getrlimit, RLIMIT_NOFILE, &files);
    size_t limit = min_size(files.rlim_cur, HIGHEST);
    /* A program that lists its descriptors sees the copy, so there is none where nobody could read a report. */
    bool is_null = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
    int copy = limit > 2 * ROOM && !is_null ? (int)SYSCALL(fcntl, descriptor, F_DUPFD_CLOEXEC, limit - ROOM) : -1;
    *outlet = (struct outlet){copy, status.st_dev, status.st_ino, status.st_mode};
}

static bool has_reader(const struct outlet *outlet)
{
    return S_ISFIFO(outlet->mode) || S_ISSOCK(outlet->mode);
}

void sink_start(void)
{
    hold(&first_stderr, STDERR_FILENO);
    if (check_settings.live_reports && !has_reader(&first_stderr))
        SYSCALL(readlink, "/proc/self/fd/2", stderr_path, sizeof stderr_path - 1);
}

void sink_after_fork_in_child(void)
{
    /* Whoever started a daemon reads its output until the last copy closes. Nobody waits on a file that has a path. */
    if (first_stderr.descriptor < 0 || sys_sandboxed || *stderr_path)
        return;
    if (is_held(&first_stderr))
        sys_close(first_stderr.descriptor);
    first_stderr.descriptor = -1;
}

static int open_file(char path[PATH_MAX])
{
    return report_file_open(path, check_settings.report_path, (int)SYSCALL(getpid), check_settings.program);
}

static void reopen_stderr(void)
{
    int reopened = *stderr_path ? sys_open(stderr_path, O_WRONLY | O_APPEND) : -1;
    if (is_outlet(&first_stderr, reopened))
        hold(&first_stderr, reopened);
    sys_close(reopened);
}

void sink_keep_file_open(void)
{
    char path[PATH_MAX];
    if (*stderr_path && !sys_sandboxed && !is_held(&first_stderr))
        reopen_stderr();
    if (check_settings.report_path && !sys_sandboxed && !is_held(&kept_file)) {
        int file = open_file(path);
        hold(&kept_file, file);
        sys_close(file);
    }
}

int sink_write(int descriptor, const char *text, size_t length)
{
    int error = sys_write_all(descriptor, text, length);
    if ((error == -EPIPE || error == -EFBIG) && !sys_sandboxed) {
        signal_set raised = signal_bit(error == -EPIPE ? SIGPIPE : SIGXFSZ);
        SYSCALL(rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
    }
    return error;
}

int sink_write_file(const char *text, size_t length, char *error, size_t error_size)
{
    char path[PATH_MAX] = "the report file";
    /* By name first, so that the file can be rotated. */
    int file = sys_sandboxed ? -EPERM : open_file(path), result = file;
    if (file >= 0 || (sys_sandboxed ? kept_file.descriptor >= 0 : is_held(&kept_file)))
        result = sink_write(file >= 0 ? file : kept_file.descriptor, text, length);
    sys_close(file);
    if (result)
        snprintf(error, error_size, "cannot write to %s: %s", path, report_file_error(result));
    return result;
}

static bool looks_like_a_log(int descriptor)
{
    struct winsize window;
    long flags = SYSCALL(fcntl, descriptor, F_GETFL);
    return flags >= 0 && (flags & O_APPEND || SYSCALL(ioctl, descriptor, TIOCGWINSZ, &window) == 0);
}

int sink_stderr(bool dying)
{
    if (sys_sandboxed)
        return dying ? STDERR_FILENO : -1;
    if (is_held(&first_stderr))
        return first_stderr.descriptor;
    if (is_outlet(&first_stderr, STDERR_FILENO))
        return STDERR_FILENO;
    reopen_stderr();
    if (is_held(&first_stderr))
        return first_stderr.descriptor;
    return dying || looks_like_a_log(STDERR_FILENO) ? STDERR_FILENO : -1;
}

void sink_isolate_thread(void)
{
    int low = first_stderr.descriptor, high = kept_file.descriptor;
    int spared[] = {STDERR_FILENO, low < high ? low : high, low < high ? high : low, INT_MAX}, from = 0;
    for (size_t i = 0; i < COUNT_OF(spared); i++) {
        if (spared[i] < from)
            continue;
        if (spared[i] > from)
            SYSCALL(close_range, from, spared[i] - 1, CLOSE_RANGE_UNSHARE);
        from = spared[i] == INT_MAX ? INT_MAX : spared[i] + 1;
    }
}
