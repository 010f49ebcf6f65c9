/* A library that is preloaded in front of libphase, to get a second opinion on its stacks.
 *
 * At every WITNESS_EVERY'th malloc it asks libunwind for the stack, writes that to the file WITNESS_LOG, and makes a
 * marker block that it never frees. libphase's report must give the same stack for each marker. A line of the log is
 * the marker's size and then its callers, as MODULE+OFFSET. */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "fixture.h"

enum { LINE_MAX_BYTES = 8192 };

#define QUOTE(name) #name
#define SYMBOL_OF(name) QUOTE(name)
#define IMPORT(library, name) (__typeof__(&(name)))dlsym(library, SYMBOL_OF(name))

static __typeof__(&unw_tdep_getcontext) get_context;
static __typeof__(&unw_init_local) init_local;
static __typeof__(&unw_step) step;
static __typeof__(&unw_get_reg) get_register;
static __typeof__(&unw_is_signal_frame) was_interrupted;

static void *(*next_malloc)(size_t);
static int log_file;
static unsigned long every, frames; /* `every` is 0 outside the program's life */
static atomic_ulong calls;
static void *_Atomic markers;
static char program[256];
static __thread __attribute__((tls_model("initial-exec"))) bool busy;

/* Not linked, since libunwind's _Unwind functions would then displace libgcc's. */
__attribute__((constructor)) static void start(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    get_context = IMPORT(library, unw_tdep_getcontext);
    init_local = IMPORT(library, unw_init_local);
    step = IMPORT(library, unw_step);
    get_register = IMPORT(library, unw_get_reg);
    was_interrupted = IMPORT(library, unw_is_signal_frame);
    /* Its cache would outlive a dlclose. */
    (IMPORT(library, unw_set_caching_policy))(*IMPORT(library, unw_local_addr_space), UNW_CACHE_NONE);
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    CHECK((log_file = open(setting("WITNESS_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) >= 0);
    frames = strtoul(setting("PHASE_STACKS"), NULL, 10);
    every = strtoul(setting("WITNESS_EVERY"), NULL, 10);
}

__attribute__((destructor)) static void stop(void)
{
    every = 0;
}

static int describe(char *text, size_t size, unw_word_t address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return snprintf(text, size, " +%lu", address);
    const struct link_map *map = found.dlfo_link_map;
    const char *name = basename(map->l_name[0] ? map->l_name : program);
    return snprintf(text, size, " %.*s+%lu", (int)strcspn(name, "."), name, address - map->l_addr);
}

NOINLINE static void make_marker(size_t size)
{
    char line[LINE_MAX_BYTES];
    unw_context_t context;
    unw_cursor_t cursor;
    int length = snprintf(line, sizeof line, "%zu", size);
    CHECK(get_context(&context) == 0 && init_local(&cursor, &context) == 0);
    /* This function's own frame is left out: the two unwinders start at different places in it. */
    for (unsigned long depth = 1; depth < frames && step(&cursor) > 0; depth++) {
        unw_word_t address;
        CHECK(get_register(&cursor, UNW_REG_IP, &address) == 0);
        address += was_interrupted(&cursor) > 0; /* reports make every frame look like a return address */
        length += describe(line + length, sizeof line - (size_t)length, address);
        CHECK(length < LINE_MAX_BYTES - 1);
    }
    line[length++] = '\n';
    CHECK(write(log_file, line, (size_t)length) == length);
    /* Reachable, or the report could count it with a lost block that happens to point at it. */
    void **marker = next_malloc(size);
    CHECK(marker);
    *marker = atomic_exchange(&markers, marker);
}

/* The last call is a jump, so libphase sees the program's own stack for the program's own block. */
void *malloc(size_t size)
{
    if (!next_malloc)
        next_malloc = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    unsigned long call = every && !busy ? ++calls : 0;
    if (call && call % every == 0) {
        busy = true;
        make_marker(sizeof(void *) + call / every % 251);
        busy = false;
    }
    return next_malloc(size);
}
