/* inbox.h - the temporary file that launched processes append their reports to. There is at most one at a time. */
#ifndef CLI_INBOX_H
#define CLI_INBOX_H

#include "cli/read/load.h"

/* Makes it, and returns its absolute path. It is removed at exit. */
const char *inbox_open(void);
/* The last part of that path, which no other run has. */
const char *inbox_name(void);
/* Loads the whole reports that have arrived since the last call. False if nothing has. */
bool inbox_read(struct loader *loader);
/* The same, for the last time: a report that was left unfinished is loaded too, and the file is emptied. */
void inbox_drain(struct loader *loader);
void inbox_remove(void);

#endif
