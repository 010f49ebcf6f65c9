#include "cli/cli.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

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
