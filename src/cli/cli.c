#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "report/escape.h"
#include "shim/options_values.h"

static void say(const char *format, va_list arguments)
{
    char message[2 * PATH_MAX];
    (void)vsnprintf(message, sizeof message, format, arguments);
    struct buffer line = {0};
    escape_text(&line, message);
    (void)fprintf(stderr, "phase: %s\n", line.failed ? "out of memory" : buffer_text(&line));
    buffer_free(&line);
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(argp_err_exit_status);
}

void *cli_must(const void *pointer)
{
    if (!pointer)
        cli_fail("out of memory");
    return (void *)pointer;
}

char *cli_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return cli_must(length < 0 ? NULL : text);
}

uint64_t cli_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || number < least || number > most)
        cli_fail("%s \"%s\" is not valid: expected %" PRIu64 " to %" PRIu64, what, text, least, most);
    return number;
}

int cli_milliseconds(const char *what, const char *text)
{
    char *seconds = cli_format("%ss", text);
    uint64_t milliseconds;
    if (!(value_milliseconds(text, &milliseconds) || value_milliseconds(seconds, &milliseconds)) ||
        milliseconds > INT_MAX)
        cli_fail("%s \"%s\" is not valid: expected a time such as 500ms, 10s or 2m, up to 24 days", what, text);
    free(seconds);
    return (int)milliseconds;
}

int64_t cli_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool cli_wants_colour(int descriptor)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool cli_write(int descriptor, struct buffer *bytes)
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
    bool done = descriptor >= 0 && fchmod(descriptor, mode) == 0 && cli_write(descriptor, bytes) &&
                close(descriptor) == 0 && rename(draft, path) == 0;
    int error = done ? 0 : errno;
    if (!done && descriptor >= 0)
        unlink(draft);
    free(draft);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

static int save_file(const char *path, struct buffer *bytes)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_file(path, DEFFILEMODE & ~mask, bytes);
    }
    if (!S_ISREG(status.st_mode)) {
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return descriptor >= 0 && cli_write(descriptor, bytes) && close(descriptor) == 0 ? 0 : errno;
    }
    char target[PATH_MAX]; /* a link stays a link */
    return realpath(path, target) ? replace_file(target, status.st_mode & ACCESSPERMS, bytes) : errno;
}

void cli_save(const char *path, struct buffer *bytes)
{
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        if (!cli_write(STDOUT_FILENO, bytes))
            cli_fail("cannot write to standard output: %s", strerror(errno));
        return;
    }
    int error = save_file(path, bytes);
    if (error)
        cli_fail("cannot write %s: %s", path, strerror(error));
}
