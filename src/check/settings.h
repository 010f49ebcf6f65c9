/* settings.h - what the checks have been asked to do. The shim fills this in before the first allocation. */
#ifndef CHECK_SETTINGS_H
#define CHECK_SETTINGS_H

#include "os/base.h"

struct check_settings {
    bool stacks;       /* false: origins still hold the caller, but reports show none */
    bool leaks;        /* look for lost blocks */
    bool all_unfreed;  /* report reachable blocks too */
    bool debug, guard; /* guard implies debug */
    bool usage;        /* count by stack and phase */
    bool json;
    bool go_on;              /* after a fault is reported */
    bool live_reports;       /* a helper thread may write them */
    bool under_command;      /* `phase run` or `phase oom` reads the report file */
    const char *report_path; /* NULL for standard error */
    char *const *arguments;
    char program[256]; /* a copy of its base name: servers write their status over the arguments */
    int pid;           /* as of the last start or fork that we saw */
    struct report_filter *filter;
    const char *unwinder_failure; /* why stacks have one frame, or NULL */
};

extern HIDDEN struct check_settings check_settings;

#endif
