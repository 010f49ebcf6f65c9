/* canary.h - known bytes on both sides of a block, under the checking strategies.
 *
 * A block still starts its slot. The canary before it lies in the last bytes of the slot before, which that slot's
 * block never uses; a span's first slot is left empty for this. */
#ifndef CHECK_CANARY_H
#define CHECK_CANARY_H

#include "heap/block.h"

enum { CANARY_BEFORE = 16, CANARY_AFTER_MIN = 8, CANARY_ROOM = CANARY_BEFORE + CANARY_AFTER_MIN };

/* Before the block is tagged. */
void canary_write(struct block block, size_t size);
/* Reports damage around a live block, and stops. */
void canary_check(struct block block, struct caller caller);
/* The same for every live block. */
void canary_check_all(void);

/* Fills memory that must not be used again, or says how much of it still holds that fill. */
void poison_write(void *start, size_t size);
size_t poison_intact(const void *start, size_t size);

#endif
