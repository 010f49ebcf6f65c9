/* symbolize.h - gives names and lines to a report's frames. */
#ifndef REPORT_SYMBOLIZE_H
#define REPORT_SYMBOLIZE_H

#include "report/model.h"

/* For naming many saved reports. A thousand runs of one program then open its debug file once. */
struct debug_files {
    struct table paths;   /* from a build id to a path (char *), which is tried first */
    struct report *store; /* an empty report, to keep the names in */
    struct table sites;   /* what has been looked up */
};

/* Names each frame that has no file yet. `debug_files` may be NULL. No descriptor stays open. */
void symbolize(struct report *report, struct debug_files *debug_files);
void symbolize_forget(struct debug_files *debug_files);

#endif
