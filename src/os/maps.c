#include "os/maps.h"

#include "os/proc.h"
#include "os/sys.h"

#include <stdlib.h>

/* start-end perms offset device inode name */
static struct mapping parse_line(char *line)
{
    struct mapping mapping;
    mapping.range.start = strtoull(line, &line, 16);
    mapping.range.end = strtoull(line + 1, &line, 16);
    mapping.readable = line[1] == 'r';
    mapping.writable = line[2] == 'w';
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    for (int field = 0; field < 4; field++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    mapping.name = line + strspn(line, " ");
    return mapping;
}

bool maps_read(struct maps *maps)
{
    *maps = (struct maps){0};
    /* Not /proc/self, which is empty once the main thread has exited. */
    if (!proc_read("/proc/thread-self/maps", &maps->text))
        return false;
    for (char *line = maps->text.items, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        struct mapping mapping = parse_line(line);
        if (!vector_append(&maps->mappings, &mapping, sizeof mapping))
            return false;
    }
    maps->list = maps->mappings.items;
    maps->count = maps->mappings.count;
    return true;
}

void maps_free(struct maps *maps)
{
    vector_free(&maps->text);
    vector_free(&maps->mappings);
}

static int compare_address(const void *address, const void *mapping)
{
    struct range range = ((const struct mapping *)mapping)->range;
    return (uintptr_t)address < range.start ? -1 : (uintptr_t)address >= range.end;
}

const struct mapping *maps_find(const struct maps *maps, uintptr_t address)
{
    if (!maps->count || !address)
        return NULL;
    return bsearch((const void *)address, maps->list, maps->count, sizeof *maps->list, compare_address);
}

size_t maps_resident_bytes(void)
{
    char text[128];
    sys_read_file("/proc/thread-self/statm", text, sizeof text);
    return strtoull(text + strcspn(text, " "), NULL, 10) * PAGE;
}
