#include "os/loader.h"

#include "os/sys.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

/* The loader's locks lie this near the start of its private state. */
#define LOCKS_REACH PAGE
#define STATIC_TLS_MAX (16 * MIB)

static const pthread_mutex_t *list_lock;
static size_t static_tls_size;
static bool frozen;

/* dl_iterate_phdr is holding it. Of several that this thread holds, that is the last. */
static void find_list_lock(const char *state)
{
    int self = (int)SYSCALL(gettid);
    for (size_t at = 0; at < LOCKS_REACH; at += sizeof(void *)) {
        const pthread_mutex_t *lock = (const pthread_mutex_t *)(state + at);
        if ((at == 0 || (uintptr_t)(lock + 1) % PAGE <= sizeof(pthread_mutex_t)) &&
            !sys_readable((uintptr_t)(lock + 1)))
            break;
        if (lock->__data.__owner == self && lock->__data.__count && lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP)
            list_lock = lock;
    }
}

static int inspect(struct dl_phdr_info *module, size_t size, void *state)
{
    (void)size;
    if (state && !*module->dlpi_name)
        find_list_lock(state);
    size_t depth = cpu_thread_pointer() - (uintptr_t)module->dlpi_tls_data;
    if (module->dlpi_tls_data && depth < STATIC_TLS_MAX)
        static_tls_size = max_size(static_tls_size, depth);
    return 0;
}

void loader_start(void)
{
    dl_iterate_phdr(inspect, dlsym(RTLD_DEFAULT, "_rtld_global"));
}

void loader_after_fork_in_child(void)
{
    frozen |= (list_lock && list_lock->__data.__lock) || _r_debug.r_state != RT_CONSISTENT;
}

void *loader_open(const char *name, int flags)
{
    return frozen ? NULL : dlopen(name, flags);
}

size_t loader_static_tls_size(void)
{
    return static_tls_size;
}
