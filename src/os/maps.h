/* maps.h - what the kernel says about this process's address space. */
#ifndef OS_MAPS_H
#define OS_MAPS_H

#include "os/meta.h"

struct mapping {
    struct range range;
    bool readable, writable, executable, shared;
    const char *name; /* "" when anonymous */
};

struct maps {
    const struct mapping *list; /* sorted by address */
    size_t count;
    struct vector text, mappings;
};

/* False when /proc cannot be read. Free the result either way. */
bool maps_read(struct maps *maps);
void maps_free(struct maps *maps);
const struct mapping *maps_find(const struct maps *maps, uintptr_t address);

size_t maps_resident_bytes(void);

#endif
