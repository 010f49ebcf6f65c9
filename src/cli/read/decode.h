/* decode.h - from JSON to the report model. */
#ifndef CLI_DECODE_H
#define CLI_DECODE_H

#include "cli/read/cursor.h"
#include "report/model.h"

/* What has been read of one object: a report, or a record. */
struct decoding {
    json_t *members; /* all but the stacks and lists */
    struct report_stack *stack, *freed, *allocated;
    struct table *known_frames; /* by their text; it belongs with one report */
};

/* Both take the value of a member, and leave any problem in the cursor. */
void decode_member(struct cursor *cursor, struct report *report, struct decoding *decoding, const char *name);
void decode_list(struct cursor *cursor, struct report *report, enum report_list list, struct table *known_frames);
bool decode_is_newer(const struct decoding *decoding);
/* Fills in all but the lists. Returns NULL, or why the report is of no use. */
const char *decode_finish(struct report *report, const struct decoding *decoding);

#endif
