/* guard.h - blocks that end at an inaccessible page, and are inaccessible once freed.
 *
 * Each costs two kernel mappings, so only so many exist at once. The rest get the debug strategy's checks. */
#ifndef CHECK_GUARD_H
#define CHECK_GUARD_H

#include "heap/heap.h"

#include <signal.h>

void guard_start(void);
/* Takes a block that the caller must tag; false when no more can be guarded. */
bool guard_take(struct heap *heap, size_t size, size_t alignment, bool zero, struct block *block);
void guard_seal(const struct span *span);
/* Makes the span ordinary again. If the kernel refuses, the span must never be reused. */
bool guard_lift(struct span *span);

/* For the SIGSEGV handler: reports the fault if it hit one of our guards. */
bool guard_report_fault(const siginfo_t *info, const ucontext_t *context);
/* Says how many blocks were guarded; false when all were. */
bool guard_describe(char *text, size_t size);

#endif
