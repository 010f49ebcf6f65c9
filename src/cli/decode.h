/* decode.h - from parsed JSON to the report model. Each returns NULL, or what is wrong. */
#ifndef CLI_DECODE_H
#define CLI_DECODE_H

#include <jansson.h>

#include "report/model.h"

const char *decode_record(struct report *report, enum report_list list, json_t *record);
/* `members` is the report's object without its lists. */
const char *decode_members(struct report *report, json_t *members);

#endif
