/* cursor.h - steps through JSON text. jansson parses every value; the cursor takes the punctuation between them.
 *
 * Always: after the first problem, nothing more is taken. */
#ifndef CLI_CURSOR_H
#define CLI_CURSOR_H

#include <jansson.h>
#include <stdbool.h>

struct cursor {
    const char *next, *end;
    const char *problem; /* the first one */
    json_error_t error;
};

/* Skips white space. */
bool cursor_has_more(struct cursor *cursor);
/* Takes `sign` if it is next. */
bool cursor_take(struct cursor *cursor, char sign);
/* Anything else is a problem. */
void cursor_expect(struct cursor *cursor, char sign);
/* The caller releases it. NULL after a problem. */
json_t *cursor_value(struct cursor *cursor);
/* After an opening bracket, says whether item number `index` follows, and takes the comma or the `closing` bracket. */
bool cursor_has_item(struct cursor *cursor, size_t index, char closing);
/* Takes a member's name and its colon. As for cursor_value. */
json_t *cursor_name(struct cursor *cursor);

#endif
