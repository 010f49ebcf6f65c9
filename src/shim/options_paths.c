/* options_paths.c - makes relative paths absolute, since the program and its descendants may change folder. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim/options.h"

enum { ENTRY_MAX = sizeof "PHASE_SUPPRESS=" + OPTION_TEXT_MAX };

/* Puts the current folder in front of `path`. With `escape`, a % in the folder is doubled, so that it is not taken for
 * %p or %e. A path that would not fit is left relative. */
static bool make_absolute(char *path, bool escape)
{
    char folder[OPTION_TEXT_MAX];
    if (path[0] == '\0' || path[0] == '/' || !getcwd(folder, sizeof folder))
        return false;
    if (strcmp(folder, "/") == 0)
        folder[0] = '\0';

    size_t prefix_length = strlen("/"), path_size = strlen(path) + 1;
    for (const char *at = folder; *at; at++)
        prefix_length += escape && *at == '%' ? 2 : 1;
    if (prefix_length + path_size > OPTION_TEXT_MAX)
        return false;

    memmove(path + prefix_length, path, path_size);
    for (const char *at = folder; *at; at++) {
        *path++ = *at;
        if (escape && *at == '%')
            *path++ = '%';
    }
    *path = '/';
    return true;
}

/* Changes the array in place. setenv would not do: bash has its own, and takes its variables from main's third
 * argument. */
static void publish(char *entry, const char *name, const char *path)
{
    snprintf(entry, ENTRY_MAX, "%s=%s", name, path);
    for (char **slot = environ; slot && *slot; slot++)
        if (options_value_in(*slot, name))
            *slot = entry;
}

void options_anchor_paths(struct options *options)
{
    /* Static, or they would be leaks of ours once the program changed its environment. */
    static char report_entry[ENTRY_MAX], suppress_entry[ENTRY_MAX];
    int saved_errno = errno;
    if (make_absolute(options->report, true))
        publish(report_entry, "PHASE_REPORT", options->report);
    if (make_absolute(options->suppress, false))
        publish(suppress_entry, "PHASE_SUPPRESS", options->suppress);
    errno = saved_errno;
}
