/* debug_info.c - libdw's own searches need .debug_aranges, which clang omits, and walk a whole unit for each address.
 * So units are indexed once, and so are the functions of each unit that is asked about. */
#include "report/debug_info.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "os/loader.h"
#include "report/ranges.h"
#include "report/table.h"

// clang-format off
#define LIBDW_CALLS(X) \
    X(begin) X(end) X(get_units) X(ranges) X(child) X(siblingof) X(tag) X(haspc) X(attr_integrate) X(formstring) \
    X(formudata) X(getsrc_die) X(lineno) X(linesrc) X(getsrcfiles) X(filesrc)
// clang-format on

enum { NESTING_MAX = 200 }; /* bounds the recursion on damaged files */

struct libdw {
#define AS_FIELD(name) __typeof__(dwarf_##name) *(name);
    LIBDW_CALLS(AS_FIELD)
};

/* Entries, found by address. */
struct die_index {
    struct ranges ranges;
    struct buffer dies;
};

struct unit {
    Dwarf_Die die;  /* has the lines */
    Dwarf_Die tree; /* has the functions; it differs under -gsplit-dwarf */
    struct die_index functions;
    bool indexed;
};

struct debug_info {
    struct libdw dw;
    Dwarf *dwarf;
    struct ranges unit_ranges;
    struct buffer units;
    struct table paths; /* from a file name as DWARF has it to the whole path */
};

/* Never closed: a daemon asks again at every live report. */
static bool load_libdw(struct libdw *dw)
{
    void *library = loader_open("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    bool whole = library != NULL;
#define LOAD(name) whole = whole && (dw->name = dlsym(library, "dwarf_" #name));
    LIBDW_CALLS(LOAD)
    if (!whole)
        (void)dlerror(); /* the program must not find our error */
    return whole;
}

bool debug_info_available(void)
{
    struct libdw dw;
    return load_libdw(&dw);
}

static bool add_ranges(const struct libdw *dw, struct ranges *ranges, Dwarf_Die *die, size_t value)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    bool has_code = false;
    for (ptrdiff_t next = 0; (next = dw->ranges(die, next, &base, &start, &end)) > 0; has_code = true)
        ranges_add(ranges, start, end, value, 0);
    return has_code;
}

struct debug_info *debug_info_open(int descriptor)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info || !load_libdw(&info->dw) || !(info->dwarf = info->dw.begin(descriptor, DWARF_C_READ))) {
        free(info);
        return NULL;
    }
    struct unit unit = {0};
    uint8_t type;
    for (Dwarf_CU *cu = NULL; info->dw.get_units(info->dwarf, cu, &cu, NULL, &type, &unit.die, &unit.tree) == 0;) {
        if (type != DW_UT_skeleton || !unit.tree.addr)
            unit.tree = unit.die;
        if (add_ranges(&info->dw, &info->unit_ranges, &unit.die, BUFFER_COUNT(&info->units, struct unit)))
            buffer_add(&info->units, &unit, sizeof unit);
    }
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    struct unit *units = BUFFER_ITEMS(&info->units, struct unit);
    for (size_t i = 0; i < BUFFER_COUNT(&info->units, struct unit); i++) {
        ranges_free(&units[i].functions.ranges);
        buffer_free(&units[i].functions.dies);
    }
    for (char **path = table_first(&info->paths); path; path = table_next(path))
        free(*path);
    table_clear(&info->paths);
    ranges_free(&info->unit_ranges);
    buffer_free(&info->units);
    info->dw.end(info->dwarf);
    free(info);
}

/* Functions lie at any depth: in namespaces, in classes, and in other functions (lambdas). */
static void index_functions(const struct libdw *dw, struct die_index *index, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die die;
    if (nesting > NESTING_MAX || dw->child(parent, &die) != 0)
        return;
    do {
        int tag = dw->tag(&die);
        if (tag == DW_TAG_subprogram && add_ranges(dw, &index->ranges, &die, BUFFER_COUNT(&index->dies, Dwarf_Die)))
            buffer_add(&index->dies, &die, sizeof die);
        if (tag != DW_TAG_inlined_subroutine)
            index_functions(dw, index, &die, nesting + 1);
    } while (dw->siblingof(&die, &die) == 0);
}

/* Replaces `scope` with its block or inlined call that holds the address. */
static bool enter_scope(const struct libdw *dw, Dwarf_Die *scope, uint64_t address)
{
    if (dw->child(scope, scope) != 0)
        return false;
    do {
        int tag = dw->tag(scope);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && dw->haspc(scope, address) > 0)
            return true;
    } while (dw->siblingof(scope, scope) == 0);
    return false;
}

/* Fills `chain` with the function at the address and the calls inlined there, outermost first. */
static size_t find_chain(const struct libdw *dw, struct unit *unit, uint64_t address, Dwarf_Die *chain)
{
    if (!unit->indexed)
        index_functions(dw, &unit->functions, &unit->tree, 0);
    unit->indexed = true;
    size_t found;
    if (unit->functions.dies.failed || !ranges_find(&unit->functions.ranges, address, &found))
        return 0;
    Dwarf_Die scope = BUFFER_ITEMS(&unit->functions.dies, Dwarf_Die)[found];
    size_t count = 0;
    do {
        if (dw->tag(&scope) != DW_TAG_lexical_block)
            chain[count++] = scope;
    } while (count < NESTING_MAX && enter_scope(dw, &scope, address));
    return count;
}

static const char *string_of(const struct libdw *dw, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dw->formstring(dw->attr_integrate(die, name, &attribute));
}

static bool number_of(const struct libdw *dw, Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dw->formudata(dw->attr_integrate(die, name, &attribute), number) == 0;
}

static const char *function_name(const struct libdw *dw, Dwarf_Die *die)
{
    const char *name = string_of(dw, die, DW_AT_linkage_name);
    if (!name)
        name = string_of(dw, die, DW_AT_MIPS_linkage_name);
    return name ? name : string_of(dw, die, DW_AT_name);
}

/* A path that an editor can open from any folder. */
static const char *whole_path(struct debug_info *info, struct unit *unit, const char *file)
{
    char **path = file ? table_get(&info->paths, &file, sizeof file, sizeof *path) : NULL;
    if (!path || *path)
        return path ? *path : file;
    const char *folder = string_of(&info->dw, &unit->die, DW_AT_comp_dir);
    struct buffer joined = {0};
    if (file[0] != '/' && folder && folder[0] == '/')
        buffer_format(&joined, "%s/", folder);
    buffer_put(&joined, file);
    if (buffer_text(&joined)[0] == '/' && strstr(buffer_text(&joined), "./"))
        *path = realpath(buffer_text(&joined), NULL);
    if (!*path)
        *path = buffer_take(&joined, NULL);
    buffer_free(&joined);
    return *path ? *path : file;
}

static struct source_call place_of_address(struct debug_info *info, struct unit *unit, uint64_t address)
{
    Dwarf_Line *row = info->dw.getsrc_die(&unit->die, address);
    int line;
    if (!row || info->dw.lineno(row, &line) != 0)
        return (struct source_call){0};
    return (struct source_call){.file = whole_path(info, unit, info->dw.linesrc(row, NULL, NULL)),
                                .line = (uint32_t)line};
}

static struct source_call place_of_inlined_call(struct debug_info *info, struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    Dwarf_Word file;
    Dwarf_Word line;
    if (!number_of(&info->dw, call, DW_AT_call_file, &file) || !number_of(&info->dw, call, DW_AT_call_line, &line) ||
        info->dw.getsrcfiles(&unit->die, &files, NULL) != 0)
        return (struct source_call){0};
    return (struct source_call){.file = whole_path(info, unit, info->dw.filesrc(files, file, NULL, NULL)),
                                .line = (uint32_t)line};
}

size_t debug_info_calls_at(struct debug_info *info, uint64_t address, struct source_call *calls, size_t capacity)
{
    size_t found;
    if (!info || info->units.failed || !ranges_find(&info->unit_ranges, address, &found))
        return 0;
    struct unit *unit = &BUFFER_ITEMS(&info->units, struct unit)[found];
    Dwarf_Die chain[NESTING_MAX];
    size_t depth = find_chain(&info->dw, unit, address, chain);
    size_t count = depth < capacity ? depth : capacity;
    for (size_t i = 0; i < count; i++) {
        size_t level = count - 1 - i;
        calls[i] = level + 1 == depth ? place_of_address(info, unit, address)
                                      : place_of_inlined_call(info, unit, &chain[level + 1]);
        calls[i].function = function_name(&info->dw, &chain[level]);
    }
    if (count == 0)
        calls[count++] = place_of_address(info, unit, address);
    return count;
}
