/* terminal.h - which process group the controlling terminal serves. Call with SIGTTIN and SIGTTOU blocked or ignored.
 * With no terminal, everything here is false. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

bool terminal_serves(pid_t group);
/* If it serves `from`, gives it to `to`, and continues those there who were stopped for want of it. */
bool terminal_pass(pid_t from, pid_t to);

#endif
