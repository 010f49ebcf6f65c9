#include "cli/read/gather.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/read/copy.h"
#include "cli/read/load.h"

enum { PROGRAMS_NAMED = 5 };

struct process {
    struct report *start, *live;
    bool faulted; /* a fault ends a process, and has a report of its own */
};

static void merge_into(struct report *merged, const struct report *report)
{
    struct copier copier = {.to = merged};
    for (enum report_list list = 0; list < REPORT_LISTS; list++)
        for (size_t i = 0; i < report_count(report, list); i++)
            copy_record(&copier, list, &report_records(report, list)[i]);
    table_clear(&copier.frames);
    for (const void *hint = table_first(&report->hints); hint; hint = table_next(hint))
        report_add_hint(merged, table_key(hint));
    report_record_sum(&merged->suppressed, &report->suppressed);
    merged->process.live_blocks += report->process.live_blocks;
    merged->process.live_bytes += report->process.live_bytes;
    merged->process.resident_bytes += report->process.resident_bytes;
    if (report->event == REPORT_LIVE)
        merged->event = REPORT_LIVE;
}

static void add_check(struct gathering *gathering, struct report *report)
{
    if (gathering->debug_files)
        symbolize(report, gathering->debug_files);
    /* Before merging, since a filter may ask for the program's name. */
    report_arrange(report, gathering->filter);
    gathering->checked++;
    const char *program = report->process.program;
    if (report_count(report, REPORT_LEAKS)) {
        gathering->leaky++;
        if (program)
            cli_must(table_intern(&gathering->leaky_programs, program, strlen(program)));
    }
    if (!gathering->merged) {
        gathering->merged = report;
        return;
    }
    merge_into(gathering->merged, report);
    report_free(report);
}

static void add_event(struct gathering *gathering, struct report *report)
{
    if (gathering->debug_files)
        symbolize(report, gathering->debug_files);
    gathering->unchecked += report->event == REPORT_UNCHECKED;
    buffer_add_pointer(&gathering->events, report);
    cli_must(gathering->events.failed ? NULL : report);
}

static void replace(struct report **slot, struct report *report)
{
    report_free(*slot);
    *slot = report;
}

void gather_report(void *context, struct report *report)
{
    struct gathering *gathering = context;
    struct process *process =
        cli_must(table_get(&gathering->processes, &report->process.pid, sizeof(int), sizeof *process));
    process->faulted = report_is_fault(report->event) && report->event != REPORT_INJECTED_FAILURE;
    gathering->faults += process->faulted;
    switch (report->event) {
    case REPORT_START: /* a second one is an exec, which must not wipe out the leaks that were found */
        if (report_count(process->live, REPORT_LEAKS))
            gather_end_process(gathering, report->process.pid, "it went on to run another program");
        replace(&process->live, NULL);
        replace(&process->start, report);
        break;
    case REPORT_LIVE:
        replace(&process->live, report);
        break;
    case REPORT_EXIT:
        replace(&process->start, NULL);
        replace(&process->live, NULL);
        add_check(gathering, report);
        break;
    case REPORT_UNCHECKED:
        replace(&process->start, NULL);
        add_event(gathering, report);
        break;
    default:
        add_event(gathering, report);
    }
}

bool gather_knows(const struct gathering *gathering, int pid)
{
    return table_find(&gathering->processes, &pid, sizeof pid) != NULL;
}

bool gather_is_running(const struct gathering *gathering, int pid)
{
    const struct process *process = table_find(&gathering->processes, &pid, sizeof pid);
    return process && process->start;
}

void gather_end_process(struct gathering *gathering, int pid, const char *reason)
{
    struct process *process = table_find(&gathering->processes, &pid, sizeof pid);
    if (!process)
        return;
    if (process->live && process->start) {
        const struct report *live = process->live;
        char *hint = cli_format("%s had no exit check, so its last live report is shown: %s",
                                live->process.program ? live->process.program : "a process",
                                live->message ? live->message : reason);
        process->live->message = NULL;
        report_add_hint(process->live, hint);
        free(hint);
    }
    if (process->live) {
        add_check(gathering, process->live);
    } else if (process->start && !process->faulted) {
        struct report *unchecked = cli_must(report_new(REPORT_UNCHECKED, &process->start->process));
        report_set_message(unchecked, reason);
        add_event(gathering, unchecked);
    }
    report_free(process->start);
    *process = (struct process){0};
}

static void end_all_processes(struct gathering *gathering)
{
    for (struct process *process = table_first(&gathering->processes); process; process = table_next(process))
        gather_end_process(gathering, *(const int *)table_key(process),
                           "it was killed, is still running, or " GATHER_RAN_UNCHECKED);
    table_clear(&gathering->processes);
}

bool gather_file(struct gathering *gathering, const char *path)
{
    struct loader loader = {.name = path, .take = gather_report, .context = gathering};
    load_file(&loader);
    end_all_processes(gathering); /* another file may be another run, with the same pids */
    return loader.problems == 0;
}

/* "parser, lexer (3 of 14 processes)" stands where one program's name would. */
static void name_the_processes(struct gathering *gathering)
{
    struct buffer name = {0};
    const void *program = table_first(&gathering->leaky_programs);
    for (int count = 0; program && count < PROGRAMS_NAMED; program = table_next(program), count++)
        buffer_format(&name, "%s%s", count ? ", " : "", (const char *)table_key(program));
    buffer_put(&name, program ? ", ..." : "");
    if (gathering->leaky)
        buffer_format(&name, "%s(%zu of %zu processes)", name.length ? " " : "", gathering->leaky, gathering->checked);
    else
        buffer_format(&name, "%zu processes", gathering->checked);
    struct report_process *process = &gathering->merged->process;
    process->pid = 0;
    process->command = NULL;
    process->program = report_intern(gathering->merged, buffer_text(&name));
    buffer_free(&name);
}

void gather_finish(struct gathering *gathering)
{
    end_all_processes(gathering);
    if (gathering->checked < 2)
        return;
    name_the_processes(gathering);
    report_arrange(gathering->merged, NULL);
}

bool gather_found_bugs(const struct gathering *gathering)
{
    return gathering->leaky || gathering->faults;
}

void gather_free(struct gathering *gathering)
{
    for (size_t i = 0; i < gather_event_count(gathering); i++)
        report_free((struct report *)gather_event(gathering, i));
    report_free(gathering->merged);
    buffer_free(&gathering->events);
    table_clear(&gathering->leaky_programs);
}
