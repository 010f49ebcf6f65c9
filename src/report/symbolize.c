/* symbolize.c - one module is open at a time, and each distinct address is looked up once.
 *
 * Always: a file is believed only if it has the frame's build id. A rebuilt program would give wrong lines. */
#include "report/symbolize.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/loader.h"
#include "report/debug_info.h"
#include "report/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum { INLINED_MAX = 64 };

/* A frame that needs a name, and the frames that take its place. */
struct site {
    const struct report_frame *frame;
    struct site *next; /* in the same module */
    struct buffer named;
};

struct module {
    const char *path, *build_id;
    struct elf_file code, debug;
    struct debug_info *info;
};

struct symbolizer {
    struct report *report;
    struct debug_files *files; /* its sites are by frame, and all their frames are in its store */
    struct table modules;      /* from a path and build id to the first site */
    char *(*demangle)(const char *name, char *buffer, size_t *length, int *status);
    bool sought_demangler;
};

__attribute__((format(printf, 3, 4))) static bool open_matching(struct elf_file *elf, const struct module *module,
                                                                const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX || !elf_open(elf, path))
        return false;
    if (strcmp(elf->build_id, module->build_id ? module->build_id : "") == 0)
        return true;
    elf_close(elf);
    return false;
}

static bool open_debug_file(struct module *module, const struct table *paths)
{
    const char *id = module->build_id;
    if (!id || strlen(id) < 2)
        return false;
    char **given = table_find(paths, id, strlen(id));
    if ((given && open_matching(&module->debug, module, "%s", *given)) ||
        open_matching(&module->debug, module, SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2))
        return true;
    const char *link = elf_debug_link(&module->code);
    const char *path = module->path;
    int folder = (int)(basename(path) - path);
    return link && (open_matching(&module->debug, module, "%.*s.debug/%s", folder, path, link) ||
                    open_matching(&module->debug, module, SYSTEM_DEBUG_FOLDER "%.*s%s", folder, path, link) ||
                    open_matching(&module->debug, module, "%.*s%s", folder, path, link));
}

static void hint_replaced(struct report *report, const char *path)
{
    struct buffer hint = {0};
    buffer_format(&hint, "%s has been rebuilt or removed, so its frames have no names", path);
    report_add_hint(report, buffer_text(&hint));
    buffer_free(&hint);
}

static bool is_saved(const struct symbolizer *symbolizer)
{
    return symbolizer->files->store != symbolizer->report;
}

static void open_module(struct symbolizer *symbolizer, struct module *module)
{
    /* The kernel keeps a running program that an upgrade has replaced. */
    if (!open_matching(&module->code, module, "%s", module->path) && module->build_id)
        open_matching(&module->code, module, "/proc/self/exe");
    if (!elf_has_dwarf(&module->code) && !open_debug_file(module, &symbolizer->files->paths) && !module->code.bytes &&
        module->path[0] == '/' && !is_saved(symbolizer))
        hint_replaced(symbolizer->report, module->path);
    const struct elf_file *elf = module->debug.bytes ? &module->debug : &module->code;
    /* libc is in every stack, and unpacking its DWARF would be most of the cost of a report. */
    if (!elf_has_dwarf(elf) || report_module_is_runtime(module->path))
        return;
    module->info = debug_info_open(elf->descriptor);
    if (!module->info && !debug_info_available())
        report_add_hint(symbolizer->report, "install libdw (Debian: libdw1) to see files and lines");
}

static void close_module(struct module *module)
{
    debug_info_close(module->info);
    elf_close(&module->debug);
    elf_close(&module->code);
}

static bool is_mangled(const char *name)
{
    return name && name[0] == '_' && name[1] == 'Z';
}

/* A C host that loaded C++ code has no demangler in its global scope. */
static void seek_demangler(struct symbolizer *symbolizer)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++abi.so.1", NULL};
    symbolizer->sought_demangler = true;
    symbolizer->demangle = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    for (const char *const *runtime = runtimes; !symbolizer->demangle && *runtime; runtime++) {
        void *library = loader_open(*runtime, RTLD_LAZY | RTLD_LOCAL);
        if (library)
            symbolizer->demangle = dlsym(library, "__cxa_demangle");
    }
    (void)dlerror(); /* the program must not find our errors */
}

/* Without the version (@GLIBC_2.2.5) or the optimiser's suffix (.cold, .constprop.0), for the caller to free. */
static char *readable_name(struct symbolizer *symbolizer, const char *name, bool is_symbol)
{
    if (!name)
        return NULL;
    char *bare = strndup(name, is_symbol && name[0] ? 1 + strcspn(name + 1, "@.") : SIZE_MAX / 2);
    if (!is_mangled(bare))
        return bare;
    if (!symbolizer->sought_demangler)
        seek_demangler(symbolizer);
    int status;
    char *demangled = symbolizer->demangle ? symbolizer->demangle(bare, NULL, NULL, &status) : NULL;
    if (!demangled)
        return bare;
    free(bare);
    return demangled;
}

static void name_site(struct symbolizer *symbolizer, struct module *module, struct site *site)
{
    uint64_t address = site->frame->offset - 1; /* inside the call: what follows it may belong to another line */
    struct source_call calls[INLINED_MAX] = {0};
    size_t count = debug_info_calls_at(module->info, address, calls, INLINED_MAX);
    const char *symbol = elf_function_at(&module->debug, address);
    if (!symbol)
        symbol = elf_function_at(&module->code, address);
    if (count == 0 && symbol)
        count = 1;
    for (size_t i = 0; i < count; i++) {
        struct report_frame frame = *site->frame;
        frame.inlined = i + 1 < count;
        frame.file = calls[i].file;
        frame.line = calls[i].file ? calls[i].line : 0;
        /* gcc gives a static C++ function only its bare name in DWARF, where the symbol has the scope too. */
        const char *name = calls[i].function;
        bool use_symbol = !frame.inlined && (!name || (is_mangled(symbol) && !is_mangled(name)));
        char *function = readable_name(symbolizer, use_symbol ? symbol : name, use_symbol);
        if (function)
            frame.function = function;
        const struct report_frame *named = report_intern_frame(symbolizer->files->store, &frame);
        free(function);
        buffer_add_pointer(&site->named, named);
        site->named.failed |= !named;
    }
}

/* The site of one of the report's frames. The first call for it lists it with its module. */
static const struct site *site_of(struct symbolizer *symbolizer, const struct report_frame *frame)
{
    if (is_saved(symbolizer))
        frame = report_intern_frame(symbolizer->files->store, frame);
    struct site *site = frame ? table_get(&symbolizer->files->sites, &frame, sizeof(void *), sizeof *site) : NULL;
    if (!site || site->frame)
        return site;
    site->frame = frame;
    const char *key[] = {frame->module, frame->build_id};
    struct site **first = table_get(&symbolizer->modules, key, sizeof key, sizeof(void *));
    if (first) {
        site->next = *first;
        *first = site;
    }
    return site;
}

/* The frames of one inlined chain share an address, and were named together already. */
static bool needs_name(const struct report_stack *stack, size_t index)
{
    const struct report_frame *frame = stack->frames[index];
    return frame->module && !frame->file && !frame->inlined && (index == 0 || !stack->frames[index - 1]->inlined);
}

static void put_names(const struct symbolizer *symbolizer, struct buffer *frames, const struct site *site)
{
    for (size_t i = 0; i < BUFFER_COUNT(&site->named, void *); i++) {
        const struct report_frame *frame = BUFFER_ITEMS(&site->named, const struct report_frame *)[i];
        if (is_saved(symbolizer))
            frame = report_intern_frame(symbolizer->report, frame);
        buffer_add_pointer(frames, frame);
        frames->failed |= !frame;
    }
}

static void rewrite_stack(struct symbolizer *symbolizer, struct report_stack *stack)
{
    struct buffer frames = {0};
    for (size_t i = 0; i < stack->count; i++) {
        const struct site *site = needs_name(stack, i) ? site_of(symbolizer, stack->frames[i]) : NULL;
        if (site && site->named.length && !site->named.failed)
            put_names(symbolizer, &frames, site);
        else
            buffer_add_pointer(&frames, stack->frames[i]);
    }
    report_stack_replace(stack, &frames);
}

void symbolize_forget(struct debug_files *debug_files)
{
    for (struct site *site = table_first(&debug_files->sites); site; site = table_next(site))
        buffer_free(&site->named);
    table_clear(&debug_files->sites);
}

void symbolize(struct report *report, struct debug_files *debug_files)
{
    struct debug_files none = {.store = report};
    struct symbolizer symbolizer = {.report = report, .files = debug_files ? debug_files : &none};
    for (const struct report_stack *stack = report->stacks; stack; stack = stack->next)
        for (size_t i = 0; i < stack->count; i++)
            if (needs_name(stack, i))
                site_of(&symbolizer, stack->frames[i]);
    for (struct site **first = table_first(&symbolizer.modules); first; first = table_next(first)) {
        struct module module = {.path = (*first)->frame->module, .build_id = (*first)->frame->build_id};
        open_module(&symbolizer, &module);
        for (struct site *site = *first; site; site = site->next)
            name_site(&symbolizer, &module, site);
        close_module(&module);
    }
    for (struct report_stack *stack = report->stacks; stack; stack = stack->next)
        rewrite_stack(&symbolizer, stack);
    symbolize_forget(&none);
    table_clear(&symbolizer.modules);
}
