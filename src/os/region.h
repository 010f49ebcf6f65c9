/* region.h - address space from the kernel, and the record of which of it is ours.
 *
 * Always: every mapping of libphase's is recorded, so that the leak scan never takes it for a root.
 *         Sizes are multiples of PAGE, new memory reads as zero, and failure is NULL or false. */
#ifndef OS_REGION_H
#define OS_REGION_H

#include "os/cpu.h"

/* Anywhere; `alignment` is a power of two, at least PAGE. */
void *region_map(size_t size, size_t alignment);
/* The same, for memory that is to be the program's. */
void *region_map_unrecorded(size_t size, size_t alignment);
/* For a table that is about to be filled at random: resident at once, in huge pages if it is that large. */
void *region_map_table(size_t size);
/* Exactly there. Returns 0 or a negative errno: -EEXIST when something is in the way. */
int region_map_at(uintptr_t start, size_t size);
void *region_remap(void *start, size_t size, size_t new_size);
void region_unmap(void *start, size_t size);
/* Returns the pages to the kernel; on success they read as zero. */
bool region_purge(void *start, size_t size);
/* Makes the pages resident, keeping what they hold. */
void region_touch(void *start, size_t size);

/* Serves later region_map calls from `size` bytes taken now, and stops all purging, so neither enters the kernel. */
void region_stockpile(size_t size);

/* For a stopped world. The first part of `range` that is not ours: empty, and at its end, when all of it is. */
struct range region_first_foreign(struct range range);
bool region_overlaps(struct range range);

#endif
