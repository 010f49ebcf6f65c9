/* Loading and unloading many libraries with thread-local data makes the loader
 * call malloc and free from inside TLS access. That must not recurse. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "fixture.h"

enum { COPIES = 24 }; /* more than the spare slots in a thread's TLS vector */

static void *load_copy(const char *path)
{
    char name[40];
    int from = open(path, O_RDONLY), to = memfd_create("plugin", 0);
    if (from < 0 || to < 0 || sendfile(to, from, NULL, 1 << 30) <= 0)
        err(1, "cannot copy %s", path);
    close(from);
    snprintf(name, sizeof name, "/proc/self/fd/%d", to);
    return dlopen(name, RTLD_NOW);
}

static void *worker(void *path)
{
    void *handle[COPIES];
    for (int i = 0; i < COPIES; i++)
        if (!(handle[i] = load_copy(path)))
            errx(1, "%s", dlerror());
    for (int i = 0; i < COPIES; i++) {
        const char *(*use_tls)(long) = dlsym(handle[i], "error_message");
        free(malloc(100));
        if (!use_tls || !use_tls(123456789))
            errx(1, "copy %d does not work", i);
        dlclose(handle[i]);
    }
    return NULL;
}

int main(void)
{
    alarm(40);
    struct link_map *map;
    void *library = dlopen("libcom_err.so.2", RTLD_NOW); /* small, with dynamic TLS */
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
        errx(1, "%s", dlerror());
    pthread_t thread = start_thread(worker, map->l_name);
    pthread_join(thread, NULL);
    worker(map->l_name);
}
