/* output.h - from a buffer to a stream or a file. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "report/buffer.h"

/* Writes and frees `bytes`. False with errno set. */
bool output_write(int descriptor, struct buffer *bytes);
/* The same to standard output (NULL or "-") or to a file, which is replaced whole or not at all. Fails on an error. */
void output_save(const char *path, struct buffer *bytes);
/* Fails if it is already plain that the file could not be saved. */
void output_check(const char *path);

#endif
