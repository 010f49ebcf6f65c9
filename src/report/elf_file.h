/* elf_file.h - the little of ELF that must work without elfutils: build ids, sections and symbols.
 *
 * Always: the file may be damaged, so every offset is checked before it is followed. */
#ifndef REPORT_ELF_FILE_H
#define REPORT_ELF_FILE_H

#include <elf.h>

#include "report/ranges.h"

enum { BUILD_ID_MAX = 64 };

struct elf_file { /* closed when zeroed */
    const char *bytes;
    size_t size;
    int descriptor;
    const Elf64_Ehdr *header;
    char build_id[2 * BUILD_ID_MAX + 1]; /* hex; empty when it has none */
    struct ranges functions;
    bool indexed;
};

/* False unless `path` is a regular 64-bit ELF file. */
bool elf_open(struct elf_file *elf, const char *path);
void elf_close(struct elf_file *elf);
/* The first segment of a type, or NULL. */
const Elf64_Phdr *elf_segment(const struct elf_file *elf, uint32_t type);
bool elf_has_section(const struct elf_file *elf, const char *name);
bool elf_has_dwarf(const struct elf_file *elf);
/* The name of the separate debug file, or NULL. */
const char *elf_debug_link(const struct elf_file *elf);
/* The symbol of the function that holds `address`, or NULL. Never the nearest one, which would mislead. */
const char *elf_function_at(struct elf_file *elf, uint64_t address);
bool elf_exports(const struct elf_file *elf, const char *name);

#endif
