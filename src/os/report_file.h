/* report_file.h - opening the file that a PHASE_REPORT pattern names, for the library and for the `phase` command. */
#ifndef OS_REPORT_FILE_H
#define OS_REPORT_FILE_H

#include <limits.h>

/* How the name of the file that `phase run` reads ends. That is how a process knows who is reading. */
#define REPORT_FILE_OF_COMMAND ".phase-inbox"

/* Puts `pattern` in `path`, with `pid` for %p and `program` for %e, and opens that for appending, without blocking.
 * Returns a descriptor, or a negative error for report_file_error. */
int report_file_open(char path[PATH_MAX], const char *pattern, int pid, const char *program);
const char *report_file_error(int error);

#endif
