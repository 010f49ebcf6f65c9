#include "os/proc.h"

#include "os/sys.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

bool proc_read(const char *path, struct vector *text)
{
    int file = sys_open(path, O_RDONLY);
    long got = -1;
    while (file >= 0) {
        if (text->bytes - text->count < PAGE) {
            got = -1;
            if (vector_grow(text, 1))
                continue;
            break;
        }
        got = SYSCALL(read, file, (char *)text->items + text->count, text->bytes - text->count - 1);
        if (got <= 0)
            break;
        text->count += (size_t)got;
    }
    sys_close(file);
    return got == 0 && text->count;
}

bool proc_each_number(const char *folder, bool (*visit)(int number, void *context), void *context)
{
    alignas(struct dirent64) char entries[4096] = "";
    int file = sys_open(folder, O_RDONLY | O_DIRECTORY);
    long length = -1;
    bool going = file >= 0;
    while (going && (length = SYSCALL(getdents64, file, entries, sizeof entries)) > 0) {
        for (long at = 0; at < length && going; at += ((struct dirent64 *)&entries[at])->d_reclen) {
            const char *name = ((struct dirent64 *)&entries[at])->d_name;
            going = *name == '.' || visit((int)strtol(name, NULL, 10), context);
        }
    }
    sys_close(file);
    return going && length == 0;
}
