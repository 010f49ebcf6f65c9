/* resume.h - hides one of our signals from the system call that it interrupted.
 *
 * Even with SA_RESTART, a handler cuts sleeps and polls short. The program asked for no such signal, so our handlers
 * end by carrying the call on. However often that happens, the call's time still runs out. */
#ifndef CHECK_SCAN_RESUME_H
#define CHECK_SCAN_RESUME_H

#include "os/cpu.h"

/* What /proc says that a thread is waiting in, packed for a signal to carry; 0 when unknown. */
uintptr_t resume_hint(int thread);
/* The last thing that a handler does. It may not return for as long as the call waits. */
void resume_interrupted_call(ucontext_t *context, uintptr_t hint);

/* Around a timed call for which the kernel keeps no deadline. */
void resume_begin_wait(void);
void resume_end_wait(void);
/* Set for the check at exit. No signal follows that one, so a call whose time left is unknown may start afresh. */
extern HIDDEN bool resume_afresh;

#endif
