/* heap_base.h - where a unit test's heap can start. */
#ifndef TESTS_HEAP_BASE_H
#define TESTS_HEAP_BASE_H

#include "os/cpu.h"

#include <stdlib.h>
#include <sys/mman.h>

/* The sanitizers allow a program only some addresses, so we take the bottom of a gap that the kernel has offered. */
static inline uintptr_t unit_heap_base(void)
{
    size_t size = 16384 * MIB;
    void *gap = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (gap == MAP_FAILED || munmap(gap, size) != 0)
        abort();
    return align_up((uintptr_t)gap, HUGE_PAGE);
}

#endif
