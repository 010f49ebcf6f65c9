/* roots.h - the memory outside the heap where the program can hold pointers. For a stopped world.
 *
 * That is every private page that the process has written, its shared anonymous memory, and its threads' registers.
 * Left out: libphase's own memory, the dead part of each stack, and the stacks of threads that have ended. */
#ifndef CHECK_SCAN_ROOTS_H
#define CHECK_SCAN_ROOTS_H

#include "check/own.h"
#include "check/scan/world.h"
#include "os/maps.h"

typedef void range_visitor(struct range range, void *context);

struct roots {
    const struct vantage *vantage; /* of the scanning thread */
    const struct stopped_thread *threads;
    struct vector held_by_kernel; /* words */
    bool without_stacks;          /* or registers */
    /* Set by roots_open. */
    struct maps maps;
    struct vector excluded;
    int page_table; /* /proc's pagemap, which a process that has dropped privileges cannot open */
    bool may_swap;
    stack_t alternate; /* the scanning thread's signal stack */
};

/* Returns NULL, or why the roots cannot be known. Close them either way. */
const char *roots_open(struct roots *roots);
void roots_close(struct roots *roots);

/* Shared memory comes apart, since a snapshot does not freeze it. */
void roots_each_shared(const struct roots *roots, range_visitor *visit, void *context);
void roots_each_private(const struct roots *roots, range_visitor *visit, void *context);
/* Visits the parts of a private range that hold data and can be read. */
void roots_each_written(const struct roots *roots, struct range range, range_visitor *visit, void *context);

/* Ranges that the program has named as roots. */
void roots_register(struct range range);
void roots_unregister(struct range range);

#endif
