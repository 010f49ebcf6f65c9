/* deepbind.h - zlib as a plugin: its stream exposes the malloc and free that it was bound to. */
#include <dlfcn.h>

#include "fixture.h"

struct stream {
    void *io[8];
    void *(*allocate)(void *opaque, unsigned count, unsigned size);
    void (*release)(void *opaque, void *block);
    void *rest[4];
};

static void load_deep_bound_zlib(struct stream *z)
{
    void *library = dlopen("libz.so.1", RTLD_NOW | RTLD_DEEPBIND);
    if (!library)
        errx(1, "%s", dlerror());
    int (*init)(struct stream *, const char *, int) = dlsym(library, "inflateInit_");
    int (*end)(struct stream *) = dlsym(library, "inflateEnd");
    if (!init || !end || init(z, "1", sizeof *z) || end(z))
        errx(1, "cannot set up zlib");
}
