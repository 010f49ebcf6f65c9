/* selection.h - the options that decide what is kept of saved reports, and how their frames are named. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include <argp.h>

#include "cli/read/gather.h"

struct selection {
    struct report_filter *filter;
    struct debug_files debug_files; /* with no store until a folder is given */
};

/* --suppress, --only and --debug-dir. Its input is a zeroed struct selection. */
extern const struct argp selection_argp;

/* An empty gathering that applies the selection. */
struct gathering selection_gathering(struct selection *selection);
void selection_free(struct selection *selection);

#endif
