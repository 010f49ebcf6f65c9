/* loader.h - using the dynamic loader without hanging on it.
 *
 * A child forked while another thread was inside the loader inherits a lock that nobody will release, or a half-made
 * change. The program may never call the loader again, so we must not either. */
#ifndef OS_LOADER_H
#define OS_LOADER_H

#include <stddef.h>

/* From the library's constructor. */
void loader_start(void);
void loader_after_fork_in_child(void);

/* dlopen, or NULL where that is not safe. */
void *loader_open(const char *name, int flags);
/* How far under a thread's descriptor the variables of the modules loaded at start reach. */
size_t loader_static_tls_size(void);

#endif
