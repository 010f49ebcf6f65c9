/* A library to preload beside libphase, in the manner of fakeroot or a tracer: its wrappers allocate, and look up the
 * real function at their first call. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "fixture.h"

static void note(const char *name)
{
    free(strdup(name));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and two lists */
#define WRAP(type, name, parameters, arguments)                 \
    type name parameters                                        \
    {                                                           \
        static type(*real) parameters;                          \
        note(#name);                                            \
        if (!real)                                              \
            real = (type(*) parameters)dlsym(RTLD_NEXT, #name); \
        return real arguments;                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
WRAP(int, munmap, (void *at, size_t size), (at, size))
WRAP(int, mprotect, (void *at, size_t size, int access), (at, size, access))
WRAP(int, madvise, (void *at, size_t size, int advice), (at, size, advice))
WRAP(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(int, close, (int file), (file))
WRAP(ssize_t, read, (int file, void *data, size_t size), (file, data, size))
WRAP(ssize_t, write, (int file, const void *data, size_t size), (file, data, size))
WRAP(int, clock_gettime, (clockid_t clock, struct timespec *now), (clock, now))
WRAP(int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
WRAP(pid_t, getpid, (void), ())
WRAP(pid_t, fork, (void), ())
