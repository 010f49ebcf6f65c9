/* escape.h - names come from programs and files, so they may hold anything. These keep them text. */
#ifndef REPORT_ESCAPE_H
#define REPORT_ESCAPE_H

#include "report/buffer.h"

/* Valid UTF-8 on one line: control characters and invalid bytes become \xNN. NULL is empty. */
void escape_text(struct buffer *out, const char *name);
/* The same, ending in "..." once `limit` bytes of the name are used. */
void escape_text_up_to(struct buffer *out, const char *name, size_t limit);
/* A quoted string, or null. It holds no "<", so it is safe in a script element. Invalid bytes become the text \xNN. */
void escape_json(struct buffer *out, const char *name);

#endif
