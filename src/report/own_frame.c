/* own_frame.c - telling the user's code from the system's. It decides emphasis only, never what is reported. */
#include "report/model.h"

#include <string.h>

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

bool report_module_is_runtime(const char *module)
{
    static const char *const runtimes[] = {"libc.so.", "ld-linux-", NULL};
    return module && starts_with_any(basename(module), runtimes);
}

/* A compiler keeps these headers under its own prefix, which need not be the system's. */
bool report_frame_is_cxx_library(const struct report_frame *frame)
{
    return frame->file && strstr(frame->file, "/include/c++/");
}

bool report_frame_is_own(const struct report_frame *frame)
{
    static const char *const system_folders[] = {"/lib/",         "/lib64/", "/usr/lib/", "/usr/lib64/",
                                                 "/usr/include/", "/rustc/", NULL};
    return frame->module && !report_module_is_runtime(frame->module) &&
           !starts_with_any(frame->module, system_folders) && !starts_with_any(frame->file, system_folders) &&
           !report_frame_is_cxx_library(frame);
}

bool report_frame_is_main(const struct report_frame *frame)
{
    return frame->function && strcmp(frame->function, "main") == 0;
}

static bool starts_program(const struct report_frame *frame)
{
    static const char *const starters[] = {"__libc_start_", "start_thread", NULL};
    return report_module_is_runtime(frame->module) && starts_with_any(frame->function, starters);
}

size_t report_depth_to_entry(const struct report_stack *stack)
{
    size_t count = report_depth(stack);
    for (size_t i = count; i-- > 0;)
        if (report_frame_is_main(stack->frames[i]))
            return i + 1;
    /* A stripped program's main has no name, but is known by libc's frames between it and _start. */
    size_t depth = count > 2 && starts_program(stack->frames[count - 2]) ? count - 1 : count;
    if (count == 0 || (stack->cut && !starts_program(stack->frames[depth - 1])))
        return count;
    while (depth > 0 && report_module_is_runtime(stack->frames[depth - 1]->module))
        depth--;
    return depth ? depth : count;
}

bool report_misses_entry(const struct report_stack *stack)
{
    size_t count = report_depth(stack);
    return count > 0 && stack->cut && report_depth_to_entry(stack) == count &&
           !report_frame_is_main(stack->frames[count - 1]);
}

const struct report_frame *report_own_frame(const struct report_stack *stack)
{
    const struct report_frame *without_line = NULL;
    for (size_t i = 0, depth = report_depth_to_entry(stack); i < depth; i++) {
        const struct report_frame *frame = stack->frames[i];
        if (!report_frame_is_own(frame))
            continue;
        if (frame->line)
            return frame;
        if (!without_line)
            without_line = frame;
    }
    return without_line;
}
