/* start.h - starting the library, in two steps.
 *
 * The first allocation can come before any constructor, from inside libc with its locks held. So the heap starts
 * itself then, using no libc at all. The rest waits until libc is ready. */
#ifndef SHIM_START_H
#define SHIM_START_H

#include "os/base.h"
#include "shim/options.h"

extern HIDDEN struct options options;
extern HIDDEN bool heap_started;
/* False when the program's calls to malloc go elsewhere: it brings its own, or opened us with dlopen. */
extern HIDDEN bool malloc_is_ours;

void start_heap(void);

#endif
