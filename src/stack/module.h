/* module.h - the executables and libraries that stacks pass through.
 *
 * Always: a record outlives its module, so that old stacks still get names. Loading the same file at the same address
 *         revives the record. Nothing here takes the loader's lock. */
#ifndef STACK_MODULE_H
#define STACK_MODULE_H

#include "os/hash.h"

#include <link.h>

enum module_role {
    MODULE_PROGRAM,
    MODULE_LOADER,
    MODULE_LIBC_PLUGIN, /* name services and character sets */
    MODULE_LIBC,
    MODULE_CXX, /* the C++ runtime and its unwinder */
};

enum { BUILD_ID_MAX = 32 };

struct module {
    UT_hash_handle hh;
    const struct link_map *map; /* NULL once unloaded */
    const uint8_t *unwind_table;
    enum module_role role;
    bool has_frames;
    bool path_is_sure; /* false for the executable, and for a library opened by a relative path */
    /* The key, from here to the end of the path. */
    struct range range;
    uintptr_t bias;
    char build_id[2 * BUILD_ID_MAX + 1];
    char path[];
};

extern HIDDEN struct range module_loader_range;

void modules_start(void);
/* Under LOCK_STACKS. NULL for an address outside every module. */
struct module *module_of(uintptr_t address);
/* Under LOCK_STACKS. Marks the modules that have gone; true if a stack had passed through one. */
bool modules_sweep(void);

/* The module's exported symbols. Each returns NULL when there is none. */
ElfW(Sym) * module_next_symbol_named(const struct link_map *map, const char *name, const ElfW(Sym) * previous);
const char *module_function_name(const struct module *module, uintptr_t function_start);

#endif
