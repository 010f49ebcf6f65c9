/* proc.h - what /proc says of other processes. */
#ifndef CLI_PROC_H
#define CLI_PROC_H

#include <stdint.h>
#include <sys/types.h>

#include "report/buffer.h"

struct proc_status {
    char name[16];
    char state;     /* R for running, S for sleeping, and so on */
    uint64_t birth; /* in clock ticks since boot */
};

/* Appends a file of /proc/ID, which may be a process or a thread. */
bool proc_read(struct buffer *contents, pid_t id, const char *name);
/* Appends the numbers (pid_t) in a folder: processes, or threads. */
void proc_list(struct buffer *ids, const char *folder);
/* Whether the process is alive and could be our descendant, being no older than we are. */
bool proc_is_younger(pid_t pid, struct proc_status *status);

#endif
