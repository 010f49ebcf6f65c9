/* load.h - reads reports back from JSON. Damage gets a message with the file and line, and whatever is whole is kept.
 */
#ifndef CLI_LOAD_H
#define CLI_LOAD_H

#include "report/model.h"

struct loader {
    const char *name;                                   /* of the source, for messages */
    void (*take)(void *context, struct report *report); /* owns the report */
    void *context;
    size_t lines_before; /* in the texts loaded so far */
    size_t problems;
};

/* `text` holds whole reports, and may be the next part of a longer source. */
void load_text(struct loader *loader, const char *text, size_t length);
/* Reads the file that `loader` names, or standard input for "-". */
void load_file(struct loader *loader);
/* Stands in for a process that wrote no report. */
void load_unchecked(struct loader *loader, int pid, const char *program, const char *reason);

#endif
