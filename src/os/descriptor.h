/* descriptor.h - what libphase knows of glibc's private record of a thread.
 *
 * glibc publishes part of the layout, for debuggers. The rest is checked as it is read, and what fails is left out. */
#ifndef OS_DESCRIPTOR_H
#define OS_DESCRIPTOR_H

#include "os/base.h"

/* From the library's constructor. */
void descriptors_start(void);

/* Visits the threads whose stacks glibc made, while no other thread runs. A `spare` one has been joined or detached,
 * or was left behind by fork, and its stack is kept for reuse. */
void descriptors_each(void (*visit)(uintptr_t descriptor, bool spare, void *context), void *context);

/* The stack that a descriptor lies at the top of, guard included; empty if that is unknown. */
struct range descriptor_stack(uintptr_t descriptor);

/* glibc frees a spare stack's thread-local blocks before it forgets them, so a child forked in between would free them
 * again. This makes it forget them all. `live_size` gives a live block's size, or 0. */
void descriptors_after_fork_in_child(size_t (*live_size)(const void *block));

#endif
