/* selection.h - the options that decide what is kept of saved reports, and how their frames are named. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include <argp.h>

#include "cli/read/gather.h"

struct selection {
    struct report_filter *filter;
    struct table debug_files; /* from a build id to a path */
    bool names_frames;
};

/* --suppress, --only and --debug-dir. Its input is a zeroed struct selection. */
extern const struct argp selection_argp;

/* An empty gathering that applies the selection. */
struct gathering selection_gathering(const struct selection *selection);
void selection_free(struct selection *selection);

#endif
