/* debug_info.h - functions, files, lines and inlined calls from one file's DWARF.
 *
 * libdw is loaded on first use, and is only ever handed a file that we opened. Its libdwfl half, which can ask
 * debuginfod servers, is not used. */
#ifndef REPORT_DEBUG_INFO_H
#define REPORT_DEBUG_INFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct debug_info;

/* The strings last until debug_info_close. Any may be NULL. */
struct source_call {
    const char *function; /* mangled, where the compiler kept that */
    const char *file;
    uint32_t line;
};

bool debug_info_available(void);
/* `descriptor` must stay open. NULL without libdw or DWARF. */
struct debug_info *debug_info_open(int descriptor);
void debug_info_close(struct debug_info *info);
/* Fills `calls` innermost first, all but the last being inlined, and returns how many. */
size_t debug_info_calls_at(struct debug_info *info, uint64_t address, struct source_call *calls, size_t capacity);

#endif
