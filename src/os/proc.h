/* proc.h - reading /proc without allocating from the heap. */
#ifndef OS_PROC_H
#define OS_PROC_H

#include "os/meta.h"

/* Reads a whole file into an empty vector, as a string. False when it cannot be read or is empty. */
bool proc_read(const char *path, struct vector *text);
/* Visits the entries of a folder whose names are numbers. False if it cannot be read, or `visit` returns false. */
bool proc_each_number(const char *folder, bool (*visit)(int number, void *context), void *context);

#endif
