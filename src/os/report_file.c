#include "os/report_file.h"

#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { PLANTED = -EMLINK };

static bool expand(char path[PATH_MAX], const char *pattern, int pid, const char *program)
{
    size_t length = 0;
    for (const char *at = pattern; *at && length < PATH_MAX; at++) {
        if (at[0] == '%' && at[1] == 'p')
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%d", pid);
        else if (at[0] == '%' && at[1] == 'e')
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%s", program);
        else
            path[length++] = *at;
        at += at[0] == '%' && at[1] && strchr("pe%", at[1]);
    }
    path[min_size(length, PATH_MAX - 1)] = '\0';
    return length < PATH_MAX;
}

static bool in_shared_folder(char *path)
{
    struct stat folder = {0};
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    SYSCALL(stat, !slash ? "." : *path ? path : "/", &folder);
    if (slash)
        *slash = '/';
    return folder.st_mode & (S_IWOTH | S_IWGRP);
}

/* Whether someone else may have put this link or file in our way. */
static bool is_planted(char *path, const struct stat *status)
{
    bool foreign = status->st_uid != (uid_t)SYSCALL(geteuid) && status->st_uid != 0;
    return (foreign || (S_ISREG(status->st_mode) && status->st_nlink > 1)) && in_shared_folder(path);
}

int report_file_open(char path[PATH_MAX], const char *pattern, int pid, const char *program)
{
    enum { FLAGS = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK };
    struct stat status = {0};
    if (!expand(path, pattern, pid, program))
        return -ENAMETOOLONG;
    int file = sys_open(path, FLAGS | O_NOFOLLOW);
    if (file == -ELOOP && SYSCALL(lstat, path, &status) == 0)
        return is_planted(path, &status) ? PLANTED : sys_open(path, FLAGS);
    if (file >= 0 && SYSCALL(fstat, file, &status) == 0 && is_planted(path, &status)) {
        sys_close(file);
        return PLANTED;
    }
    return file;
}

const char *report_file_error(int error)
{
    return error == PLANTED ? "it is another user's link or file, in a shared folder" : strerrordesc_np(-error);
}
