#include "cli/process/stragglers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process/inbox.h"
#include "cli/process/mark.h"

enum { GRACE_MS = 200, LAST_REPORT_MS = 10000 };

/* A pid may have been used again, or be from another namespace. */
static bool is_ours(pid_t pid)
{
    enum { ENVIRONMENT_MAX = 1 << 24 };
    char *path = cli_format("/proc/%d/environ", pid);
    const char *inbox = getenv("PHASE_REPORT");
    struct buffer variables = {0};
    bool ours = inbox && buffer_add_file(&variables, path, ENVIRONMENT_MAX) &&
                memmem(variables.bytes, variables.length, inbox, strlen(inbox));
    buffer_free(&variables);
    free(path);
    return ours;
}

/* Asking also waits for a process that is writing its last report. The answers
 * are dropped, since the same reports arrive in the inbox. */
static void ask_for_last_reports(struct gathering *gathering, struct loader *loader)
{
    struct buffer pids = {0};
    gather_list_running(gathering, &pids);
    int64_t deadline = cli_now_ms() + LAST_REPORT_MS;
    for (size_t i = 0; i < BUFFER_COUNT(&pids, int) && cli_now_ms() < deadline; i++) {
        struct buffer answer = {0};
        pid_t pid = BUFFER_ITEMS(&pids, int)[i];
        if (is_ours(pid) && !mark_request(pid, (int)(deadline - cli_now_ms()), &answer)) {
            inbox_read(loader);
            gather_end_process(gathering, pid, "it is still running");
        }
        buffer_free(&answer);
    }
    buffer_free(&pids);
}

static bool any_still_running(const struct gathering *gathering)
{
    struct buffer pids = {0};
    gather_list_running(gathering, &pids);
    bool any = false;
    for (size_t i = 0; i < BUFFER_COUNT(&pids, int); i++)
        any |= getpgid(BUFFER_ITEMS(&pids, int)[i]) >= 0;
    buffer_free(&pids);
    return any;
}

void stragglers_settle(struct gathering *gathering, struct loader *loader)
{
    /* A child that nobody waited for may be in the middle of its check. */
    for (int64_t deadline = cli_now_ms() + GRACE_MS; any_still_running(gathering) && cli_now_ms() < deadline;) {
        usleep(10000);
        inbox_read(loader);
    }
    ask_for_last_reports(gathering, loader);
}
