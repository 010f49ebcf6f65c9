/* libunwind steps a made-up machine. Its registers hold far-apart impossible addresses, and a read of one returns that
 * address with a mark. So the registers after one step spell out the rule, and libunwind never touches a real stack,
 * the loader's lock, or its validation pipe. */
#include "stack/rule.h"

#include "os/loader.h"
#include "os/region.h"
#include "os/sys.h"

#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#define FAKE_SP ((unw_word_t)0x11 << 56)
#define FAKE_FP ((unw_word_t)0x12 << 56)
#define FAKE_OTHER ((unw_word_t)0x14 << 56)
#define LOADED ((unw_word_t)0x20 << 56) /* added by each read */
#define WORD sizeof(unw_word_t)
#define SIDE_STACK (64 * KIB)

#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)

static struct {
    unw_addr_space_t space;
    __typeof__(unw_init_remote) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
    char *stack; /* a step takes more stack than a small thread has to spare */
} unwinder;

struct lesson {
    const struct module *module;
    uintptr_t address;
    struct range function;
    struct rule rule;
};

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info, int need_rules, void *argument)
{
    /* The header of .eh_frame_hdr as every linker writes it: version 1, then 32-bit fields. */
    static const uint8_t usual_header[] = {1, 0x1b, 0x03, 0x3b};
    struct lesson *lesson = argument;
    const uint32_t *header = (const uint32_t *)lesson->module->unwind_table;
    if (!header || memcmp(header, usual_header, sizeof usual_header) != 0)
        return -UNW_EINVAL;
    unw_dyn_info_t table = {
        .start_ip = lesson->module->range.start,
        .end_ip = lesson->module->range.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = (unw_word_t)header, .table_data = (unw_word_t)&header[3], .table_len = header[2]},
    };
    /* Not UNW_ENOINFO, at which libunwind would start guessing. */
    if (unwinder.search_table(space, pc, &table, info, need_rules, argument) < 0)
        return -UNW_EINVAL;
    lesson->function = (struct range){info->start_ip, info->end_ip};
    return 0;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): libunwind sets these signatures */
static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write, void *lesson)
{
    if (address >> 56)
        *value = address + LOADED;
    else
        memcpy(value, (const void *)address, sizeof *value);
    return 0;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write, void *lesson)
{
    /* One byte back: the call may be the last instruction of its function. */
    *value = number == UNW_REG_IP                 ? ((struct lesson *)lesson)->address - 1
             : number == UNW_REG_SP               ? FAKE_SP
             : number == CPU_UNWIND_FRAME_POINTER ? FAKE_FP
                                                  : FAKE_OTHER;
    return 0;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *lesson) {}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *lesson)
{
    return -UNW_ENOINFO;
}
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
#pragma GCC diagnostic pop

static bool is_distance(unw_word_t bytes, unsigned bits)
{
    return bytes % WORD == 0 && bytes / WORD >> bits == 0;
}

static struct rule read_rule(unw_word_t pc, unw_word_t end, unw_word_t fp)
{
    enum { SIZE_BITS = 19, SAVED_FP_BITS = 8 };
    const struct rule unknown = {.kind = RULE_UNKNOWN};
    const ucontext_t *context = (const ucontext_t *)FAKE_SP;
    if (pc == (unw_word_t)&CONTEXT_PC(context) + LOADED && end == (unw_word_t)&CONTEXT_SP(context) + LOADED)
        return (struct rule){.kind = RULE_SIGNAL};
    if (pc != end - WORD + LOADED)
        return unknown;
    if (is_distance(FAKE_FP + LOADED - end, SIZE_BITS) && fp == FAKE_FP + LOADED)
        return (struct rule){.kind = RULE_REALIGNED, .size = (FAKE_FP + LOADED - end) / WORD};
    unw_word_t saved_fp = fp == FAKE_FP ? 0 : end + LOADED - fp;
    if (!is_distance(saved_fp, SAVED_FP_BITS))
        return unknown;
    /* Where a signal lands in an epilogue, the saved frame pointer is already below the stack pointer. */
    if (is_distance(end - FAKE_SP, SIZE_BITS) && end > FAKE_SP && end - FAKE_SP + RED_ZONE >= saved_fp)
        return (struct rule){.kind = RULE_FROM_SP, .saved_fp = saved_fp / WORD, .size = (end - FAKE_SP) / WORD};
    if (is_distance(end - FAKE_FP, SIZE_BITS))
        return (struct rule){.kind = RULE_FROM_FP, .saved_fp = saved_fp / WORD, .size = (end - FAKE_FP) / WORD};
    return unknown;
}

static void step_once(void *argument)
{
    struct lesson *lesson = argument;
    unw_cursor_t cursor;
    unw_word_t pc, sp, fp;
    int stepped = unwinder.init(&cursor, unwinder.space, lesson) < 0 ? -1 : unwinder.step(&cursor);
    if (stepped == 0)
        lesson->rule.kind = RULE_OUTERMOST;
    if (stepped > 0 && unwinder.get_register(&cursor, UNW_REG_IP, &pc) == 0 &&
        unwinder.get_register(&cursor, UNW_REG_SP, &sp) == 0 &&
        unwinder.get_register(&cursor, CPU_UNWIND_FRAME_POINTER, &fp) == 0)
        lesson->rule = read_rule(pc, sp, fp);
}

struct rule rule_learn(const struct module *module, uintptr_t address, uintptr_t *function_start)
{
    static bool stepping; /* libunwind's mmap may be wrapped by code that allocates */
    struct lesson lesson = {.module = module, .address = address, .rule.kind = RULE_UNKNOWN};
    *function_start = 0;
    if (!module)
        return lesson.rule;
    if (!LOAD_ACQUIRE(unwinder.stack) || stepping)
        return (struct rule){.kind = RULE_NONE};
    int saved_errno = errno;
    signal_set mask = sys_block_signals(); /* a handler must not find itself on our stack */
    stepping = true;
    cpu_call_on_stack(unwinder.stack + SIDE_STACK, step_once, &lesson);
    stepping = false;
    sys_set_signal_mask(mask);
    errno = saved_errno;
    *function_start = lesson.function.start;
    lesson.rule.inside = range_holds(lesson.function, address);
    return lesson.rule;
}

const char *rules_start(void)
{
    if (LOAD(unwinder.stack))
        return NULL;
    if (sys_sandboxed)
        return "the process is in a sandbox";
    /* Not linked: its _Unwind_* symbols would displace the unwinder that libc and C++ use. */
    void *library = loader_open(CPU_UNWIND_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *error = dlerror();
        return error ? error : "the loader was in use when the process was forked";
    }
    __typeof__(unw_create_addr_space) *create = dlsym(library, SYMBOL(unw_create_addr_space));
    __typeof__(unw_set_caching_policy) *set_caching = dlsym(library, SYMBOL(unw_set_caching_policy));
    unwinder.init = dlsym(library, SYMBOL(unw_init_remote));
    unwinder.step = dlsym(library, SYMBOL(unw_step));
    unwinder.get_register = dlsym(library, SYMBOL(unw_get_reg));
    unwinder.search_table = dlsym(library, SYMBOL(UNW_OBJ(dwarf_search_unwind_table)));
    if (!create || !set_caching || !unwinder.init || !unwinder.step || !unwinder.get_register || !unwinder.search_table)
        return CPU_UNWIND_LIBRARY " lacks a function that we need";

    unw_accessors_t machine = {.find_proc_info = find_procedure,
                               .put_unwind_info = release_procedure,
                               .get_dyn_info_list_addr = find_generated_code,
                               .access_mem = read_memory,
                               .access_reg = read_register};
    unwinder.space = create(&machine, 0);
    char *stack = region_map(SIDE_STACK, PAGE);
    if (!unwinder.space || !stack)
        return "out of memory";
    /* The first call initialises libunwind, which would take two low descriptors for a pipe that we never use. Refused
     * them, it opens the pipe when someone needs it. Other threads would be refused too. */
    struct rlimit files = {0};
    bool refusing = __libc_single_threaded && SYSCALL(getrlimit, RLIMIT_NOFILE, &files) == 0;
    if (refusing)
        SYSCALL(prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){0, files.rlim_max}));
    set_caching(unwinder.space, UNW_CACHE_NONE);
    if (refusing)
        SYSCALL(prlimit64, 0, RLIMIT_NOFILE, &files);
    STORE_RELEASE(unwinder.stack, stack);
    return NULL;
}
