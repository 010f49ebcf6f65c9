#include "cli/process/obstacle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/cli.h"
#include "report/elf_file.h"

enum { HEAD_SIZE = 256, INTERPRETERS_MAX = 4 }; /* the kernel's limits for #! */

/* For the caller to free; NULL if there is none. */
static char *search_path(const char *program)
{
    if (strchr(program, '/'))
        return cli_format("%s", program);
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        char *path = cli_format("%.*s%s%s", length, folder, length ? "/" : "", program);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
        folder += length;
        if (!*folder)
            return NULL;
    }
}

static bool gains_privileges(const char *path, const struct stat *status)
{
    return ((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
           ((status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP) && status->st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static const char *obstacle_in_elf(const char *path)
{
    struct elf_file elf;
    if (!elf_open(&elf, path))
        return "it is not a 64-bit program";
    const char *obstacle = NULL;
    /* The loader has no interpreter either, and preloads all the same. */
    if (!elf_segment(&elf, PT_INTERP) && !elf_exports(&elf, "__tls_get_addr"))
        obstacle = "it is statically linked, so nothing can be preloaded into it";
    else if (elf_exports(&elf, "malloc"))
        obstacle = "it brings its own malloc, so its blocks never reach libphase";
    elf_close(&elf);
    return obstacle;
}

static const char *obstacle_in_file(const char *path, int interpreters)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    char head[HEAD_SIZE + 1] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        head[fread(head, 1, HEAD_SIZE, file)] = '\0';
        (void)fclose(file);
    }
    if (strncmp(head, "#!", 2) == 0) {
        const char *interpreter = strtok(head + 2, " \t\n");
        return interpreter && interpreters < INTERPRETERS_MAX ? obstacle_in_file(interpreter, interpreters + 1) : NULL;
    }
    if (gains_privileges(path, &status))
        return "it is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD";
    return strncmp(head, ELFMAG, SELFMAG) == 0 ? obstacle_in_elf(path) : NULL;
}

const char *obstacle_to_preloading(const char *program)
{
    char *path = search_path(program);
    const char *obstacle = path ? obstacle_in_file(path, 0) : NULL;
    free(path);
    return obstacle;
}
