/* signals.h - the two signals that libphase handles when asked to: PHASE_SIGNAL, and SIGSEGV under `guard`.
 *
 * The program sees its own dispositions through sigaction and signal, as if we had installed nothing. */
#ifndef SHIM_SIGNALS_H
#define SHIM_SIGNALS_H

#include "os/base.h"

#include <signal.h>

void signals_start(void);
/* Whether the program has installed a handler of its own for PHASE_SIGNAL, or waits for that signal. */
bool signals_taken(void);
/* The program is about to wait for these, with no handler. */
void signals_note_awaited(const sigset_t *set);

#endif
