/* mark.h - asks a running process for a live report.
 *
 * A process listens if it has a thread named "libphase". We listen on an abstract socket named for our pid and a
 * random token, and queue signal 32 to that thread with the token. The process marks a phase, writes its report to the
 * usual place, then connects and sends the report as JSON. No other thread, and no other process, is signalled. */
#ifndef CLI_MARK_H
#define CLI_MARK_H

#include <sys/types.h>

#include "report/buffer.h"

/* For the pid of `phase run`, which is what a shell knows, its program's. Otherwise `pid`. */
pid_t mark_target(pid_t pid);
/* Appends the JSON to `answer` and returns NULL, or returns why there is none. */
const char *mark_request(pid_t pid, int timeout_ms, struct buffer *answer);

#endif
