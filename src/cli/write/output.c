#include "cli/write/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

bool output_write(int descriptor, struct buffer *bytes)
{
    int error = bytes->failed ? ENOMEM : 0;
    for (size_t done = 0; !error && done < bytes->length;) {
        ssize_t length = TEMP_FAILURE_RETRY(write(descriptor, bytes->bytes + done, bytes->length - done));
        if (length < 0)
            error = errno;
        done += (size_t)length;
    }
    buffer_free(bytes);
    errno = error;
    return !error;
}

/* Returns 0 or an error number. */
static int replace_file(const char *path, mode_t mode, struct buffer *bytes)
{
    /* Signals wait, so that the draft is never left behind. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    char *draft = cli_format("%.*s.phase-XXXXXX", (int)(basename(path) - path), path);
    int descriptor = mkstemp(draft);
    bool done = descriptor >= 0 && fchmod(descriptor, mode) == 0 && output_write(descriptor, bytes) &&
                close(descriptor) == 0 && rename(draft, path) == 0;
    int error = done ? 0 : errno;
    if (!done && descriptor >= 0)
        unlink(draft);
    free(draft);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* What /dev/stderr or /dev/fd/3 leads to is open in another process, which would not see a replacement. */
static bool is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           (!S_ISREG(status.st_mode) || fnmatch("/dev/@(std*|fd/*)", path, FNM_EXTMATCH | FNM_PATHNAME) == 0);
}

static int save_file(const char *path, struct buffer *bytes)
{
    if (is_stream(path)) {
        int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        return descriptor >= 0 && output_write(descriptor, bytes) && close(descriptor) == 0 ? 0 : errno;
    }
    struct stat status;
    if (stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_file(path, DEFFILEMODE & ~mask, bytes);
    }
    char target[PATH_MAX]; /* a link stays a link */
    return realpath(path, target) ? replace_file(target, status.st_mode & ACCESSPERMS, bytes) : errno;
}

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

void output_save(const char *path, struct buffer *bytes)
{
    if (is_standard_output(path)) {
        if (!output_write(STDOUT_FILENO, bytes))
            cli_fail("cannot write to standard output: %s", strerror(errno));
        return;
    }
    int error = save_file(path, bytes);
    if (error)
        cli_fail("cannot write %s: %s", path, strerror(error));
}

void output_check(const char *path)
{
    char *folder = cli_format("%.*s.", (int)(basename(path) - path), path);
    if (!is_standard_output(path) && !is_stream(path) && access(folder, W_OK) != 0)
        cli_fail("cannot write %s: %s", path, strerror(errno));
    free(folder);
}
