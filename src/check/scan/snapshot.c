/* The threads stop, the kernel copies the process, and they go on while the copy scans itself and sends the result
 * back. The copy is made by a raw clone with no exit signal, so no fork handler, SIGCHLD or wait of the program's sees
 * it. Where a copy cannot be made or trusted, the scan runs in place and the threads wait for it. */
#include "check/scan/snapshot.h"

#include "check/scan/epoll.h"
#include "check/scan/resume.h"
#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static size_t mapped_pages(void)
{
    char text[64];
    sys_read_file("/proc/thread-self/statm", text, sizeof text);
    return strtoull(text, NULL, 10);
}

static void say_resume(void *channel)
{
    sys_write_all(*(int *)channel, "", 1);
}

static _Noreturn void scan_copy(int channel, size_t expected_pages, struct roots *roots, struct census_request request)
{
    struct census census;
    sys_set_signal_mask(~(signal_set)0); /* a signal for the process group is not for us */
    SYSCALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
    request.may_resume = say_resume;
    request.argument = &channel;
    /* MADV_DONTFORK leaves memory out of a copy. */
    if (mapped_pages() == expected_pages) {
        census_take(&census, roots, &request);
        if (sys_write_all(channel, &census, sizeof census) == 0)
            sys_write_all(channel, census.groups.items, census.groups.count * sizeof(struct group));
    }
    for (;;)
        SYSCALL(exit_group, 0);
}

static bool receive(int channel, struct census *census)
{
    if (sys_read_all(channel, census, sizeof *census) != 0)
        return false;
    size_t bytes = census->groups.count * sizeof(struct group);
    census->groups = (struct vector){bytes ? meta_alloc(bytes) : NULL, census->groups.count, bytes};
    if (!bytes || (census->groups.items && sys_read_all(channel, census->groups.items, bytes) == 0))
        return true;
    vector_free(&census->groups);
    return false;
}

/* Ends with the world running. False when the census is still to be taken. */
static bool census_of_copy(struct census *census, struct roots *roots, const struct census_request *request)
{
    int ends[2] = {-1, -1};
    char resume;
    size_t pages = mapped_pages();
    long copy = SYSCALL(pipe2, ends, O_CLOEXEC) == 0 ? SYSCALL(clone, 0) : -1;
    if (copy == 0)
        scan_copy(ends[1], pages, roots, *request);
    sys_close(ends[1]);
    bool scanning = copy > 0 && sys_read_all(ends[0], &resume, 1) == 0;
    world_resume();
    bool received = scanning && receive(ends[0], census);
    sys_close(ends[0]);
    if (copy > 0 && !received)
        SYSCALL(kill, copy, SIGKILL);
    while (copy > 0 && SYSCALL(wait4, copy, NULL, __WCLONE) == -EINTR)
        continue;
    return received && !census->failure;
}

/* Ends with the world running. */
static bool take_census(struct census *census, struct roots *roots, const struct census_request *request, bool by_copy)
{
    if (request->find_lost)
        epoll_collect_words(&roots->held_by_kernel);
    if (by_copy && roots->threads)
        return census_of_copy(census, roots, request);
    census_take(census, roots, request);
    world_resume();
    return true;
}

void snapshot_census(struct census *census, const struct vantage *vantage, const struct census_request *request)
{
    STORE(resume_afresh, request->at_exit);
    /* At exit nobody is waiting to be served. */
    for (bool by_copy = !request->at_exit;; by_copy = false) {
        struct roots roots = {.vantage = vantage};
        *census = (struct census){.failure = world_stop(&roots.threads)};
        bool done = census->failure || take_census(census, &roots, request, by_copy);
        vector_free(&roots.held_by_kernel);
        if (done)
            return;
        vector_free(&census->groups);
    }
}
