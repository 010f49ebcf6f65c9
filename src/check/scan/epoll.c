#include "check/scan/epoll.h"

#include "os/proc.h"
#include "os/sys.h"

#include <stdio.h>
#include <stdlib.h>

struct search {
    const char *process;
    struct vector *words;
    bool saw_any;
};

static bool read_if_epoll(int descriptor, void *argument)
{
    static const char kind[] = "anon_inode:[eventpoll]", field[] = " data:";
    struct search *search = argument;
    char path[64], target[sizeof kind] = "";
    search->saw_any = true;
    snprintf(path, sizeof path, "%s/fd/%d", search->process, descriptor);
    SYSCALL(readlink, path, target, sizeof target - 1);
    if (strcmp(target, kind) != 0)
        return true;
    struct vector text = {0};
    snprintf(path, sizeof path, "%s/fdinfo/%d", search->process, descriptor);
    for (char *at = proc_read(path, &text) ? text.items : NULL; at && (at = strstr(at, field));) {
        uintptr_t word = strtoull(at + strlen(field), &at, 16);
        vector_append(search->words, &word, sizeof word);
    }
    vector_free(&text);
    return true;
}

void epoll_collect_words(struct vector *words)
{
    /* The main thread's descriptors, since a live report's thread has its own; ours, if the main thread has ended. */
    struct search search = {"/proc/self", words, false};
    proc_each_number("/proc/self/fd", read_if_epoll, &search);
    search.process = "/proc/thread-self";
    if (!search.saw_any)
        proc_each_number("/proc/thread-self/fd", read_if_epoll, &search);
}
