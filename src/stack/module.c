#include "stack/module.h"

#include "os/sys.h"

#include <dlfcn.h>
#include <limits.h>

#define KEY_OFFSET offsetof(struct module, range)

struct range module_loader_range;
static struct module *modules;

static struct range range_of(const struct dl_find_object *object)
{
    return (struct range){(uintptr_t)object->dlfo_map_start, (uintptr_t)object->dlfo_map_end};
}

void modules_start(void)
{
    struct dl_find_object loader;
    if (_dl_find_object((void *)_r_debug.r_brk, &loader) == 0)
        module_loader_range = range_of(&loader);
}

static enum module_role role_of(const struct module *module)
{
    static const struct {
        const char *part;
        enum module_role role;
    } runtimes[] = {
        {"/libc.so.", MODULE_LIBC},      {"/libresolv.so.", MODULE_LIBC_PLUGIN}, {"/libnss_", MODULE_LIBC_PLUGIN},
        {"/gconv/", MODULE_LIBC_PLUGIN}, {"/libstdc++.so.", MODULE_CXX},         {"/libgcc_s.so.", MODULE_CXX},
        {"/libc++.so.", MODULE_CXX},     {"/libc++abi.so.", MODULE_CXX},
    };
    if (module->range.start == module_loader_range.start)
        return MODULE_LOADER;
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (strstr(module->path, runtimes[i].part))
            return runtimes[i].role;
    return MODULE_PROGRAM;
}

static void read_build_id(struct module *module, const char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        const uint8_t *id = (const uint8_t *)(note + 1) + align_up(note->n_namesz, 4);
        at += sizeof *note + align_up(note->n_namesz, 4) + align_up(note->n_descsz, 4);
        if (at > size || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" ||
            note->n_descsz > BUILD_ID_MAX)
            continue;
        for (size_t i = 0; i < 2 * (size_t)note->n_descsz; i++)
            module->build_id[i] = "0123456789abcdef"[id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    }
}

static void find_build_id(struct module *module)
{
    /* The loader reports each segment of an executable with gaps as a range of its own; the header is in the first. */
    const ElfW(Ehdr) *header = (const void *)(module->bias ? module->bias : module->range.start);
    if (!sys_readable((uintptr_t)header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > PAGE)
        return;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_NOTE && sys_readable(module->bias + segments[i].p_vaddr))
            read_build_id(module, (const char *)(module->bias + segments[i].p_vaddr), segments[i].p_memsz);
}

static struct module *describe(const struct dl_find_object *object, size_t *size)
{
    static char folder[PATH_MAX];
    const char *name = object->dlfo_link_map->l_name;
    long folder_size = *name && *name != '/' && !sys_sandboxed ? SYSCALL(getcwd, folder, sizeof folder) : 0;
    size_t prefix = folder_size > 0 ? (size_t)folder_size : 0;
    *size = offsetof(struct module, path) + prefix + strlen(name) + 1;
    struct module *module = meta_alloc(*size);
    if (!module)
        return NULL;
    if (prefix) {
        memcpy(module->path, folder, prefix);
        module->path[prefix - 1] = '/';
    }
    memcpy(module->path + prefix, name, strlen(name) + 1);
    module->path_is_sure = *name == '/';
    module->range = range_of(object);
    module->bias = object->dlfo_link_map->l_addr;
    module->role = role_of(module);
    find_build_id(module);
    return module;
}

struct module *module_of(uintptr_t address)
{
    static struct module *recent[64];
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return NULL;
    struct module **memo = &recent[scramble((uintptr_t)object.dlfo_map_start) % COUNT_OF(recent)];
    if (*memo && (*memo)->map == object.dlfo_link_map && (*memo)->range.start == range_of(&object).start)
        return *memo;

    size_t size;
    struct module *module = describe(&object, &size), *known;
    if (!module)
        return NULL;
    HASH_FIND(hh, modules, &module->range, size - KEY_OFFSET, known);
    if (!known)
        HASH_ADD_KEYPTR(hh, modules, &module->range, size - KEY_OFFSET, module);
    if (known || !module->hh.tbl) {
        meta_free(module, size);
        module = known;
    }
    if (module) {
        module->unwind_table = object.dlfo_eh_frame;
        STORE(module->map, object.dlfo_link_map);
    }
    return *memo = module;
}

bool modules_sweep(void)
{
    bool had_frames = false;
    for (struct module *module = modules; module; module = module->hh.next) {
        struct dl_find_object object;
        if (!module->map ||
            (_dl_find_object((void *)module->range.start, &object) == 0 && object.dlfo_link_map == module->map))
            continue;
        STORE(module->map, NULL);
        had_frames |= module->has_frames;
    }
    return had_frames;
}

/* The tables of DT_GNU_HASH. */
struct exports {
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *buckets, *chains; /* `chains` is indexed by symbol */
    uint32_t bucket_count;
};

static bool find_exports(const struct link_map *map, struct exports *exports)
{
    const uint32_t *hash = NULL;
    *exports = (struct exports){0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these entries only where it can write them. */
        void *table = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0));
        if (entry->d_tag == DT_SYMTAB)
            exports->symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            exports->names = table;
        else if (entry->d_tag == DT_GNU_HASH)
            hash = table;
    }
    if (!hash || !exports->symbols || !exports->names)
        return false;
    exports->bucket_count = hash[0];
    exports->buckets = hash + 4 + hash[2] * (sizeof(ElfW(Addr)) / sizeof *hash);
    exports->chains = exports->buckets + exports->bucket_count - hash[1];
    return exports->bucket_count;
}

/* The symbol after `index` in its bucket, or 0. */
static size_t next_in_bucket(const struct exports *exports, size_t index)
{
    return exports->chains[index] & 1 ? 0 : index + 1;
}

ElfW(Sym) * module_next_symbol_named(const struct link_map *map, const char *name, const ElfW(Sym) * previous)
{
    struct exports exports;
    if (!find_exports(map, &exports))
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    size_t index = previous ? next_in_bucket(&exports, (size_t)(previous - exports.symbols))
                            : exports.buckets[hash % exports.bucket_count];
    for (; index; index = next_in_bucket(&exports, index))
        if ((exports.chains[index] ^ hash) < 2 && strcmp(exports.names + exports.symbols[index].st_name, name) == 0)
            return &exports.symbols[index];
    return NULL;
}

const char *module_function_name(const struct module *module, uintptr_t function_start)
{
    struct exports exports;
    const struct link_map *map = LOAD(module->map);
    if (!map || !find_exports(map, &exports))
        return NULL;
    for (size_t bucket = 0; bucket < exports.bucket_count; bucket++)
        for (size_t index = exports.buckets[bucket]; index; index = next_in_bucket(&exports, index))
            if (module->bias + exports.symbols[index].st_value == function_start)
                return exports.names + exports.symbols[index].st_name;
    return NULL;
}
