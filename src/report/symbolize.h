/* symbolize.h - gives names and lines to a report's frames. */
#ifndef REPORT_SYMBOLIZE_H
#define REPORT_SYMBOLIZE_H

#include "report/model.h"

/* Names each frame that has no file yet. `debug_files`, which may be NULL, maps build ids to paths (char *) that are
 * tried first. No descriptor stays open. */
void symbolize(struct report *report, const struct table *debug_files);

#endif
