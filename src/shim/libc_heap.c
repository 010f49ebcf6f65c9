#include "shim/libc_heap.h"

#include "heap/page_map.h"
#include "os/sys.h"
#include "stack/module.h"
#include "stack/walk.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <sys/mman.h>

static const char *const redirected[] = {
    "malloc",         "calloc",        "realloc",         "free",          "cfree",          "free_sized",
    "memalign",       "aligned_alloc", "posix_memalign",  "valloc",        "pvalloc",        "malloc_usable_size",
    "malloc_trim",    "mallinfo2",     "mallinfo",        "malloc_stats",  "__libc_malloc",  "__libc_calloc",
    "__libc_realloc", "__libc_free",   "__libc_memalign", "__libc_valloc", "__libc_pvalloc", "free_aligned_sized",
};

static struct {
    void (*free)(void *);
    void *(*realloc)(void *, size_t);
    size_t (*usable_size)(void *);
    struct mallinfo2 (*info)(void);
} glibc;

static const struct link_map *map_holding(const void *address)
{
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) == 0 ? object.dlfo_link_map : NULL;
}

static void *address_of(const struct link_map *map, const char *name)
{
    const ElfW(Sym) *symbol = module_next_symbol_named(map, name, NULL);
    return symbol ? (void *)(map->l_addr + symbol->st_value) : NULL;
}

/* The access that libc's first segment has, which is where linkers put the table; -1 if it is not there. */
static int first_segment_access(const struct link_map *libc, struct range table)
{
    const ElfW(Ehdr) *header = (const void *)libc->l_addr;
    const ElfW(Phdr) *segment = (const void *)(libc->l_addr + header->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    if (table.end > align_up(libc->l_addr + segment->p_vaddr + segment->p_memsz, PAGE))
        return -1;
    return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0);
}

void libc_heap_redirect(void)
{
    const struct link_map *libc = map_holding(gnu_get_libc_version()), *self = map_holding(&glibc);
    if (!libc || !self || !libc->l_addr)
        return;
    glibc.free = address_of(libc, "free");
    glibc.realloc = address_of(libc, "realloc");
    glibc.usable_size = address_of(libc, "malloc_usable_size");
    glibc.info = address_of(libc, "mallinfo2");

    struct {
        ElfW(Sym) * symbol;
        uintptr_t ours;
    } changes[2 * COUNT_OF(redirected)];
    size_t count = 0;
    struct range table = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < COUNT_OF(redirected); i++) {
        uintptr_t ours = (uintptr_t)address_of(self, redirected[i]);
        for (ElfW(Sym) *symbol = NULL;
             ours && count < COUNT_OF(changes) && (symbol = module_next_symbol_named(libc, redirected[i], symbol));) {
            changes[count].symbol = symbol;
            changes[count++].ours = ours;
            table.start = min_size(table.start, align_down((uintptr_t)symbol, PAGE));
            table.end = max_size(table.end, align_up((uintptr_t)(symbol + 1), PAGE));
        }
    }
    int access = count ? first_segment_access(libc, table) : -1;
    if (access < 0 || SYSCALL(mprotect, table.start, table.end - table.start, access | PROT_WRITE) != 0)
        return;
    while (count--)
        changes[count].symbol->st_value = changes[count].ours - libc->l_addr;
    SYSCALL(mprotect, table.start, table.end - table.start, access);
}

bool libc_heap_owns(const void *pointer)
{
    /* Only if glibc's allocator has been used at all, and the pointer is not plainly something else. */
    if (!glibc.info || page_of(pointer) < LOAD(page_map.pages) || (uintptr_t)pointer % 16 || map_holding(pointer) ||
        walk_owns(CALLER(), (uintptr_t)pointer) || !sys_readable((uintptr_t)pointer - 1))
        return false;
    struct mallinfo2 info = glibc.info();
    return info.arena || info.hblks;
}

void libc_heap_free(void *pointer)
{
    glibc.free(pointer);
}

void *libc_heap_realloc(void *pointer, size_t size)
{
    return glibc.realloc(pointer, size);
}

size_t libc_heap_usable_size(void *pointer)
{
    return glibc.usable_size(pointer);
}
