/* libc_heap.h - keeping glibc's own allocator out of the process.
 *
 * A plugin opened with RTLD_DEEPBIND, or dlsym on libc's handle, finds libc's malloc before ours, and two heaps then
 * trade pointers. So we rewrite libc's table of exports to name our functions. Where that is forbidden, blocks that
 * glibc made are at least recognised and given back to it. */
#ifndef SHIM_LIBC_HEAP_H
#define SHIM_LIBC_HEAP_H

#include "os/base.h"

void libc_heap_redirect(void);

bool libc_heap_owns(const void *pointer);
void libc_heap_free(void *pointer);
void *libc_heap_realloc(void *pointer, size_t size);
size_t libc_heap_usable_size(void *pointer);

#endif
