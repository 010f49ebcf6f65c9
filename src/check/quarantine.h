/* quarantine.h - freed blocks wait here, poisoned and with their history, before their slots are used again.
 *
 * Always: bounded in blocks and in bytes. Threads share a few rings, so that their number does not raise the bound. */
#ifndef CHECK_QUARANTINE_H
#define CHECK_QUARANTINE_H

#include "check/history.h"
#include "heap/heap.h"

/* Takes a live block. `self` is the calling thread's heap, or NULL. */
void quarantine_add(struct heap *self, struct block block, uint32_t freed);
bool quarantine_history(const void *start, struct history *history);
/* Reports a write to any waiting block, and stops. */
void quarantine_check_all(void);
/* Checks and releases them all. */
void quarantine_flush(struct heap *self);

#endif
