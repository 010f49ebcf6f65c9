#include "stack/runtime.h"

#include "os/lock.h"
#include "stack/frame.h"
#include "stack/origin.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

/* The function that the program called, and the one that then called malloc. getline, say, lends the line that it
 * allocates itself, but not the stream's buffer that a deeper function makes. */
struct lender {
    uintptr_t entry, maker;
};

static struct lender lenders[48];
static size_t lender_count;

/* Functions that allocate exceptions, in modules that have a C++ runtime linked in. */
static uintptr_t exception_makers[64];
static size_t exception_maker_count;

enum cxx_kind { CXX_UNDECIDED, CXX_STRING, CXX_STRING_STREAM, CXX_STATE, CXX_EXCEPTION, CXX_OTHER };

static enum module_role role_of(uint32_t frame)
{
    const struct module *module = frame_at(frame)->module;
    return module ? module->role : MODULE_PROGRAM;
}

static uintptr_t function_of(uint32_t frame)
{
    return frame_at(frame)->address - frame_at(frame)->function_offset;
}

static size_t runtime_frames(const struct origin *stack)
{
    size_t count = 0;
    while (count < stack->depth && role_of(origin_frame(stack, count)) != MODULE_PROGRAM)
        count++;
    return count;
}

static struct lender lender_of(const struct origin *stack, size_t count)
{
    return (struct lender){function_of(origin_frame(stack, count - 1)), function_of(origin_frame(stack, 0))};
}

static bool is_lender(struct lender lender)
{
    for (size_t i = 0, count = LOAD_ACQUIRE(lender_count); i < count; i++)
        if (lenders[i].entry == lender.entry && lenders[i].maker == lender.maker)
            return true;
    return false;
}

static enum cxx_kind cxx_kind_named(const char *name)
{
    static const char *const state[] = {"locale", "ios_base", "error",      "exception", "__throw",
                                        "cache",  "failure",  "filesystem", "punct",     "messages"};
    static const char *const strings[] = {"_ZNSt7__cxx1112basic_string",    "_ZNKSt7__cxx1112basic_string",
                                          "_ZNSt7__cxx1115basic_stringbuf", "_ZNKSt7__cxx1115basic_stringbuf",
                                          "_ZNSt3__112basic_string",        "_ZStplI"};
    if (!name)
        return CXX_STATE;
    if (strcmp(name, "__cxa_allocate_exception") == 0)
        return CXX_EXCEPTION;
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (strncmp(name, strings[i], strlen(strings[i])) == 0)
            return strstr(strings[i], "stringbuf") ? CXX_STRING_STREAM : CXX_STRING;
    for (size_t i = 0; i < COUNT_OF(state); i++)
        if (strstr(name, state[i]))
            return CXX_STATE;
    return CXX_OTHER;
}

static enum cxx_kind cxx_kind_of(uint32_t id)
{
    struct frame *frame = frame_at(id);
    if (role_of(id) != MODULE_CXX)
        return CXX_STATE;
    if (LOAD(frame->cxx_kind) == CXX_UNDECIDED)
        STORE(frame->cxx_kind, cxx_kind_named(module_function_name(frame->module, function_of(id))));
    return LOAD(frame->cxx_kind);
}

/* A string's own storage, made for the program and not for a locale or an exception. A string stream's storage is the
 * stream's, whichever facet is writing to it. */
static bool is_cxx_string(const struct origin *stack, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        enum cxx_kind kind = cxx_kind_of(origin_frame(stack, i));
        if (kind == CXX_STRING_STREAM)
            return true;
        if (kind == CXX_STATE || (i == 0 && kind != CXX_STRING))
            return false;
    }
    return true;
}

bool runtime_passes_through(uint32_t origin, enum module_role role)
{
    uint32_t id = origin_stack(origin);
    for (size_t i = 0; id && i < origin_at(id)->depth; i++)
        if (role_of(origin_frame(origin_at(id), i)) == role)
            return true;
    return false;
}

bool runtime_makes_exceptions_in(struct range code)
{
    for (size_t i = 0, count = LOAD_ACQUIRE(exception_maker_count); i < count; i++)
        if (range_holds(code, exception_makers[i]))
            return true;
    return false;
}

static bool is_exception_maker(uintptr_t function)
{
    return runtime_makes_exceptions_in((struct range){function, function + 1});
}

void runtime_note_exception_maker(uintptr_t function)
{
    lock_take(LOCK_TABLES);
    if (!is_exception_maker(function) && exception_maker_count < COUNT_OF(exception_makers)) {
        exception_makers[exception_maker_count] = function;
        STORE_RELEASE(exception_maker_count, exception_maker_count + 1);
    }
    lock_drop(LOCK_TABLES);
}

bool runtime_makes_exception(uint32_t origin)
{
    uint32_t id = origin_stack(origin), maker = id ? origin_frame(origin_at(id), 0) : 0;
    return maker && (cxx_kind_of(maker) == CXX_EXCEPTION || is_exception_maker(function_of(maker)));
}

const struct module *runtime_caller_of(uint32_t origin)
{
    uint32_t id = origin_stack(origin);
    return id ? frame_at(origin_frame(origin_at(id), 0))->module : NULL;
}

enum block_owner runtime_owner_of(uint32_t origin)
{
    uint32_t id = origin_stack(origin);
    if (!id)
        return OWNER_UNSURE;
    const struct origin *stack = origin_at(id);
    size_t count = runtime_frames(stack);
    if (runtime_passes_through(id, MODULE_LIBC_PLUGIN) || runtime_makes_exception(id))
        return OWNER_RUNTIME;
    if (count == 0)
        return OWNER_PROGRAM;
    if (count == stack->depth)
        return stack->cut ? OWNER_UNSURE : OWNER_RUNTIME;
    return is_lender(lender_of(stack, count)) || is_cxx_string(stack, count) ? OWNER_PROGRAM : OWNER_RUNTIME;
}

void runtime_note_lender(uint32_t origin)
{
    const struct origin *stack = origin ? origin_at(origin) : NULL;
    size_t count = stack ? runtime_frames(stack) : 0;
    if (!count || count == stack->depth)
        return;
    struct lender lender = lender_of(stack, count);
    lock_take(LOCK_TABLES);
    if (!is_lender(lender) && lender_count < COUNT_OF(lenders)) {
        lenders[lender_count] = lender;
        STORE_RELEASE(lender_count, lender_count + 1);
    }
    lock_drop(LOCK_TABLES);
}

/* What programs built with _FORTIFY_SOURCE call. */
int fortified_asprintf(char **, int, const char *, ...) __asm__("__asprintf_chk");
int fortified_vasprintf(char **, int, const char *, va_list) __asm__("__vasprintf_chk");
int plain_asprintf(char **, const char *, ...) __asm__("asprintf");
int plain_vasprintf(char **, const char *, va_list) __asm__("vasprintf");

static void exercise_list_formatting(bool fortified, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if ((fortified ? fortified_vasprintf(&text, 1, format, arguments) : plain_vasprintf(&text, format, arguments)) >= 0)
        free(text);
    va_end(arguments);
}

static void exercise_formatting(int width)
{
    char *text;
    if (plain_asprintf(&text, "%*s", width, "") >= 0)
        free(text);
    if (fortified_asprintf(&text, 1, "%*s", width, "") >= 0)
        free(text);
    exercise_list_formatting(false, "%*s", width, "");
    exercise_list_formatting(true, "%*s", width, "");
}

/* A stream that already holds its one line, so that nothing is opened and no lock of stdio's is taken. */
static void exercise_line_reading(void)
{
    enum { NO_READS = 4, USER_LOCK = 0x8000 };
    char line_end[] = "\n", *line = NULL;
    size_t size = 0;
    FILE stream = {._flags = NO_READS | USER_LOCK, ._IO_read_ptr = line_end, ._IO_read_end = line_end + 1}; /* NOLINT */
    if (getline(&line, &size, &stream) >= 0)
        KEEP_VISIBLE(line);
    free(line);
}

static void release(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory"); /* or the compiler drops the pair of calls */
    free(block);
}

void runtime_exercise_lenders(void)
{
    const char *root = "/";
    KEEP_VISIBLE(root);
    release(strdup(root));
    release(strndup(root, 1));
    release(wcsdup(L""));
    release(realpath(root, NULL));
    exercise_formatting(1);
    exercise_formatting(2000); /* long enough to outgrow the first buffer */
    exercise_line_reading();
}
