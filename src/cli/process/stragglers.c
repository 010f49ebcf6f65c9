#include "cli/process/stragglers.h"

#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process/inbox.h"
#include "cli/process/mark.h"
#include "cli/process/proc.h"

enum { GRACE_MS = 200, LAST_REPORT_MS = 10000 };

enum kinship {
    STRANGER,   /* or one of ours that has made its last report */
    PERHAPS,    /* in the middle of exec, when a process has no environment */
    UNREPORTED, /* ours, but libphase has not started in it */
    REPORTED,
};

/* A server may overwrite its environment with a title, so that only tells of those that have not reported. */
static enum kinship kinship_of(const struct gathering *gathering, pid_t pid, struct proc_status *status)
{
    if (!proc_is_younger(pid, status))
        return STRANGER;
    if (gather_knows(gathering, pid))
        return gather_is_running(gathering, pid) ? REPORTED : STRANGER;
    struct buffer variables = {0};
    enum kinship kinship = STRANGER;
    bool readable = proc_read(&variables, pid, "environ");
    if (readable && variables.length == 0 && strchr("RD", status->state))
        kinship = PERHAPS;
    else if (readable && memmem(variables.bytes, variables.length, inbox_name(), strlen(inbox_name())))
        kinship = UNREPORTED;
    buffer_free(&variables);
    return kinship;
}

static bool any_left(const struct gathering *gathering)
{
    struct buffer pids = {0};
    struct proc_status status;
    proc_list(&pids, "/proc");
    bool any = false;
    for (size_t i = BUFFER_COUNT(&pids, pid_t); !any && i-- > 0;)
        any = kinship_of(gathering, BUFFER_ITEMS(&pids, pid_t)[i], &status) != STRANGER;
    buffer_free(&pids);
    return any;
}

bool stragglers_await(const struct gathering *gathering, struct loader *loader)
{
    inbox_read(loader);
    for (int64_t deadline = cli_now_ms() + GRACE_MS; cli_now_ms() < deadline; usleep(10000)) {
        bool any = any_left(gathering);
        /* One that ended while we looked may have left a child that we did not see. */
        if (!inbox_read(loader) && !any)
            return false;
    }
    return true;
}

/* Asking also waits for a process that is writing its last report. The answer is dropped, since the same report
 * arrives in the inbox. */
static void ask_for_last_report(struct gathering *gathering, struct loader *loader, pid_t pid, int64_t patience_ms)
{
    struct buffer answer = {0};
    if (patience_ms > 0 && !mark_request(pid, (int)patience_ms, &answer)) {
        inbox_read(loader);
        gather_end_process(gathering, pid, "it is still running");
    }
    buffer_free(&answer);
}

void stragglers_settle(struct gathering *gathering, struct loader *loader)
{
    if (!stragglers_await(gathering, loader))
        return;
    struct buffer pids = {0};
    proc_list(&pids, "/proc");
    int64_t deadline = cli_now_ms() + LAST_REPORT_MS;
    for (size_t i = 0; i < BUFFER_COUNT(&pids, pid_t); i++) {
        pid_t pid = BUFFER_ITEMS(&pids, pid_t)[i];
        struct proc_status status;
        inbox_read(loader);
        enum kinship kinship = kinship_of(gathering, pid, &status);
        if (kinship == REPORTED)
            ask_for_last_report(gathering, loader, pid, deadline - cli_now_ms());
        else if (kinship == UNREPORTED)
            load_unchecked(loader, pid, status.name, "it is still running, and has not reported");
    }
    buffer_free(&pids);
}
