#include "report/elf_file.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL unless `count` items lie whole and aligned in the file. */
#define ITEMS(elf, type, offset, count) ((const type *)items_at(elf, offset, count, sizeof(type), alignof(type)))

static const void *items_at(const struct elf_file *elf, uint64_t offset, uint64_t count, size_t size, size_t alignment)
{
    bool fits = offset <= elf->size && count <= (elf->size - offset) / size && offset % alignment == 0;
    return fits ? elf->bytes + offset : NULL;
}

static const Elf64_Shdr *section_at(const struct elf_file *elf, size_t index)
{
    if (!elf->header || index >= elf->header->e_shnum)
        return NULL;
    const Elf64_Shdr *sections = ITEMS(elf, Elf64_Shdr, elf->header->e_shoff, elf->header->e_shnum);
    return sections ? &sections[index] : NULL;
}

static const Elf64_Phdr *segment_at(const struct elf_file *elf, size_t index)
{
    const Elf64_Phdr *segments = ITEMS(elf, Elf64_Phdr, elf->header->e_phoff, elf->header->e_phnum);
    return segments && index < elf->header->e_phnum ? &segments[index] : NULL;
}

static const char *string_at(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t offset)
{
    const char *strings = section ? ITEMS(elf, char, section->sh_offset, section->sh_size) : NULL;
    if (!strings || offset >= section->sh_size || !memchr(strings + offset, '\0', section->sh_size - offset))
        return NULL;
    return strings + offset;
}

static const Elf64_Shdr *section_named(const struct elf_file *elf, const char *name)
{
    const Elf64_Shdr *section;
    for (size_t i = 0; (section = section_at(elf, i)); i++) {
        const char *found = string_at(elf, section_at(elf, elf->header->e_shstrndx), section->sh_name);
        if (found && section->sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static uint64_t note_padded(uint64_t size)
{
    return (size + 3) & ~(uint64_t)3;
}

static void read_build_id(struct elf_file *elf, uint64_t offset, uint64_t size)
{
    const Elf64_Nhdr *note;
    for (uint64_t end = offset + size; offset < end && (note = ITEMS(elf, Elf64_Nhdr, offset, 1));) {
        uint64_t id_offset = offset + sizeof *note + note_padded(note->n_namesz);
        const unsigned char *id = ITEMS(elf, unsigned char, id_offset, note->n_descsz);
        if (id && note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= BUILD_ID_MAX &&
            note->n_namesz == sizeof ELF_NOTE_GNU && memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            for (size_t i = 0; i < note->n_descsz; i++)
                (void)snprintf(&elf->build_id[2 * i], 3, "%02x", id[i]);
            return;
        }
        offset = id_offset + note_padded(note->n_descsz);
    }
}

/* A debug file's segments may be stale, and a fully stripped file has no sections, so both are tried. */
static void find_build_id(struct elf_file *elf)
{
    const Elf64_Shdr *section;
    for (size_t i = 0; !elf->build_id[0] && (section = section_at(elf, i)); i++)
        if (section->sh_type == SHT_NOTE)
            read_build_id(elf, section->sh_offset, section->sh_size);
    const Elf64_Phdr *segment;
    for (size_t i = 0; !elf->build_id[0] && (segment = segment_at(elf, i)); i++)
        if (segment->p_type == PT_NOTE)
            read_build_id(elf, segment->p_offset, segment->p_filesz);
}

bool elf_open(struct elf_file *elf, const char *path)
{
    *elf = (struct elf_file){0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const char *bytes = MAP_FAILED;
    if (fstat(descriptor, &status) == 0)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        close(descriptor);
        return false;
    }
    *elf = (struct elf_file){.bytes = bytes, .size = (size_t)status.st_size, .descriptor = descriptor};
    elf->header = ITEMS(elf, Elf64_Ehdr, 0, 1);
    if (!elf->header || memcmp(bytes, ELFMAG, SELFMAG) != 0 || bytes[EI_CLASS] != ELFCLASS64) {
        elf_close(elf);
        return false;
    }
    find_build_id(elf);
    return true;
}

void elf_close(struct elf_file *elf)
{
    if (elf->bytes) {
        munmap((void *)elf->bytes, elf->size);
        close(elf->descriptor);
    }
    ranges_free(&elf->functions);
    *elf = (struct elf_file){0};
}

const Elf64_Phdr *elf_segment(const struct elf_file *elf, uint32_t type)
{
    const Elf64_Phdr *segment;
    for (size_t i = 0; (segment = segment_at(elf, i)); i++)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

bool elf_has_section(const struct elf_file *elf, const char *name)
{
    return section_named(elf, name) != NULL;
}

bool elf_has_dwarf(const struct elf_file *elf)
{
    return elf_has_section(elf, ".debug_info") || elf_has_section(elf, ".zdebug_info");
}

const char *elf_debug_link(const struct elf_file *elf)
{
    return string_at(elf, section_named(elf, ".gnu_debuglink"), 0);
}

struct symbols {
    const Elf64_Sym *next, *end;
    const Elf64_Shdr *names;
};

static struct symbols symbols_in(const struct elf_file *elf, const char *section_name)
{
    const Elf64_Shdr *section = section_named(elf, section_name);
    size_t count = section ? section->sh_size / sizeof(Elf64_Sym) : 0;
    const Elf64_Sym *first = section ? ITEMS(elf, Elf64_Sym, section->sh_offset, count) : NULL;
    return first ? (struct symbols){first, first + count, section_at(elf, section->sh_link)} : (struct symbols){0};
}

/* Gives the next function that the file defines, and its name. */
static const Elf64_Sym *next_function(const struct elf_file *elf, struct symbols *symbols, const char **name)
{
    while (symbols->next != symbols->end) {
        const Elf64_Sym *symbol = symbols->next++;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            (*name = string_at(elf, symbols->names, symbol->st_name)))
            return symbol;
    }
    return NULL;
}

/* Of strdup, __strdup and __GI___strdup, people know the first. */
static unsigned alias_rank(const Elf64_Sym *symbol, const char *name)
{
    return 2 * (unsigned)strspn(name, "_") + (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL);
}

const char *elf_function_at(struct elf_file *elf, uint64_t address)
{
    if (!elf->indexed) {
        struct symbols symbols = symbols_in(elf, elf_has_section(elf, ".symtab") ? ".symtab" : ".dynsym");
        const char *name;
        for (const Elf64_Sym *symbol; (symbol = next_function(elf, &symbols, &name));)
            ranges_add(&elf->functions, symbol->st_value, symbol->st_value + symbol->st_size,
                       (size_t)(name - elf->bytes), alias_rank(symbol, name));
        elf->indexed = true;
    }
    size_t name_offset;
    return ranges_find(&elf->functions, address, &name_offset) ? elf->bytes + name_offset : NULL;
}

bool elf_exports(const struct elf_file *elf, const char *name)
{
    struct symbols symbols = symbols_in(elf, ".dynsym");
    for (const char *found; next_function(elf, &symbols, &found);)
        if (strcmp(found, name) == 0)
            return true;
    return false;
}
