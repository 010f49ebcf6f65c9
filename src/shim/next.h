/* next.h - calling on to the function that one of our wrappers hides. */
#ifndef SHIM_NEXT_H
#define SHIM_NEXT_H

#include "os/base.h"

#include <dlfcn.h>

INLINE void *next_definition(void **memo, const char *name)
{
    if (unlikely(!LOAD(*memo)))
        STORE(*memo, dlsym(RTLD_NEXT, name));
    return LOAD(*memo);
}

/* Wrappers can be called from signal handlers, and before we start. So each is looked up at start-up, and on first use
 * if that is earlier. */
#define DECLARE_NEXT(function)                                     \
    static void *next_##function;                                  \
    static __attribute__((constructor)) void find_##function(void) \
    {                                                              \
        next_definition(&next_##function, #function);              \
    }

#define NEXT(function) ((__typeof__(&(function)))next_definition(&next_##function, #function))

#endif
