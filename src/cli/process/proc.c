#include "cli/process/proc.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

enum { FILE_MAX = 1 << 28, FIELD_STATE = 3, FIELD_THREADS = 20, FIELD_BIRTH = 22 };

bool proc_read(struct buffer *contents, pid_t id, const char *name)
{
    char *path = cli_format("/proc/%d/%s", id, name);
    bool found = buffer_add_file(contents, path, FILE_MAX);
    free(path);
    return found;
}

void proc_list(struct buffer *ids, const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (struct dirent *entry; (entry = readdir(entries));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            buffer_add(ids, &id, sizeof id);
    }
    closedir(entries);
}

/* `state` is where the fields after the name start. */
static uint64_t field_of(const char *state, int field)
{
    for (; field > FIELD_STATE && *state; state++)
        field -= *state == ' ';
    return strtoull(state, NULL, 10);
}

/* False for a process that has ended. One whose main thread has is a zombie with other threads. */
static bool read_status(pid_t pid, struct proc_status *status)
{
    struct buffer line = {0};
    const char *name = proc_read(&line, pid, "stat") ? strchr(buffer_text(&line), '(') : NULL;
    const char *end = name ? strrchr(name, ')') : NULL;
    bool alive = end && end[1] && (end[2] != 'Z' || field_of(end + 2, FIELD_THREADS) > 1);
    if (alive) {
        *status = (struct proc_status){.state = end[2], .birth = field_of(end + 2, FIELD_BIRTH)};
        (void)snprintf(status->name, sizeof status->name, "%.*s", (int)(end - name - 1), name + 1);
    }
    buffer_free(&line);
    return alive;
}

/* A /proc that was mounted for another pid namespace gives our numbers to other processes. */
static bool numbers_are_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool proc_is_younger(pid_t pid, struct proc_status *status)
{
    static struct proc_status ours;
    return (ours.state || (numbers_are_ours() && read_status(getpid(), &ours))) && pid != getpid() &&
           read_status(pid, status) && status->birth >= ours.birth;
}
