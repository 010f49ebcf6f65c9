/* interrupt.h - under `phase run`, a live report before SIGINT or SIGTERM ends the process.
 *
 * A terminal signals the whole process group at once, so only the process itself can report in time. Our handler stands
 * in for SIG_DFL alone: a signal that the program handles, ignores or waits for is not touched. */
#ifndef SHIM_INTERRUPT_H
#define SHIM_INTERRUPT_H

#include "os/base.h"

#include <signal.h>

void interrupt_start(void);
/* Puts SIG_DFL back, for good. */
void interrupt_stop(void);
/* Call after the program has set or read a disposition. `before` is the handler that the kernel gave back; the result
 * is the one to show the program. */
sighandler_t interrupt_follow(int number, sighandler_t before);

#endif
