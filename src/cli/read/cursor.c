#include "cli/read/cursor.h"

#include <string.h>

/* Also skips byte-order marks, on any line, because files get joined. */
bool cursor_has_more(struct cursor *cursor)
{
    static const char mark[] = "\xef\xbb\xbf";
    while (cursor->next < cursor->end) {
        if (*cursor->next && strchr(" \t\r\n", *cursor->next))
            cursor->next++;
        else if (cursor->end - cursor->next >= 3 && memcmp(cursor->next, mark, 3) == 0)
            cursor->next += 3;
        else
            return true;
    }
    return false;
}

bool cursor_take(struct cursor *cursor, char sign)
{
    if (cursor->problem || !cursor_has_more(cursor) || *cursor->next != sign)
        return false;
    cursor->next++;
    return true;
}

void cursor_expect(struct cursor *cursor, char sign)
{
    if (!cursor_take(cursor, sign) && !cursor->problem)
        cursor->problem = cursor_has_more(cursor) ? "the report is cut short or damaged" : "the report is cut short";
}

json_t *cursor_value(struct cursor *cursor)
{
    if (cursor->problem)
        return NULL;
    json_t *value = json_loadb(cursor->next, (size_t)(cursor->end - cursor->next),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &cursor->error);
    if (cursor->error.position > 0)
        cursor->next += cursor->error.position - !value; /* a bad character is not taken */
    if (!value)
        cursor->problem = json_error_code(&cursor->error) == json_error_premature_end_of_input
                              ? "the report is cut short"
                              : cursor->error.text;
    return value;
}

bool cursor_has_item(struct cursor *cursor, size_t index, char closing)
{
    if (cursor_take(cursor, closing))
        return false;
    if (index > 0)
        cursor_expect(cursor, ',');
    return !cursor->problem;
}

json_t *cursor_name(struct cursor *cursor)
{
    json_t *name = cursor_value(cursor);
    if (name && !json_is_string(name))
        cursor->problem = "a member's name must be a string";
    cursor_expect(cursor, ':');
    if (!cursor->problem)
        return name;
    json_decref(name);
    return NULL;
}
