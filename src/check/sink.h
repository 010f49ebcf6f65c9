/* sink.h - where reports go: the file that PHASE_REPORT names, or the standard error that the process started with.
 *
 * Always: we write to a descriptor only after checking that it is still the file that we opened, since programs close
 *         and reuse descriptors that they do not know of. */
#ifndef CHECK_SINK_H
#define CHECK_SINK_H

#include "os/base.h"

void sink_start(void);
void sink_after_fork_in_child(void);
/* Opens the report file, and a standard error that was closed, for when the process can no longer do so. */
void sink_keep_file_open(void);

/* The rest is for own work. */

/* Appends one whole report. On failure, returns a negative errno and puts the cause in `error`. */
int sink_write_file(const char *text, size_t length, char *error, size_t error_size);
/* The descriptor for standard error, or -1 if writing to it might damage the program's data. `dying` takes that risk,
 * as glibc does. */
int sink_stderr(bool dying);
/* Raises no SIGPIPE or SIGXFSZ. */
int sink_write(int descriptor, const char *text, size_t length);
/* Gives this thread a descriptor table of its own that holds only the sink's. */
void sink_isolate_thread(void);

#endif
