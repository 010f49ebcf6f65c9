/* copy.h - moves records between reports, each of which has its own frames and strings. */
#ifndef CLI_COPY_H
#define CLI_COPY_H

#include "report/model.h"

struct copier {
    struct report *to;
    struct table frames; /* from a source's frame to its copy; clear it before any source is freed */
};

void copy_record(struct copier *copier, enum report_list list, const struct report_record *record);

#endif
