#include "report/escape.h"

#include <stdint.h>

enum { INVALID = -1 };

/* Returns the length of the character at `text`; an invalid byte stands alone. mbrtowc would follow the locale. */
static size_t decode(const char *text, int32_t *character)
{
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0] < 0x80 ? bytes[0] : INVALID;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 1;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t value = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 1;
    *character = value;
    return length;
}

/* C0 and C1 controls, line separators, and the marks that reorder a line. */
static bool is_control(int32_t character)
{
    return character < ' ' || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

void escape_text_up_to(struct buffer *out, const char *name, size_t limit)
{
    if (!name)
        return;
    const char *next = name;
    const char *plain = name;
    while (*next && (size_t)(next - name) < limit) {
        int32_t character;
        const char *start = next;
        next += decode(start, &character);
        if (character != INVALID && !is_control(character))
            continue;
        buffer_add(out, plain, (size_t)(start - plain));
        for (plain = start; plain < next; plain++)
            buffer_format(out, "\\x%02x", (unsigned char)*plain);
    }
    buffer_add(out, plain, (size_t)(next - plain));
    if (*next)
        buffer_put(out, "...");
}

void escape_text(struct buffer *out, const char *name)
{
    escape_text_up_to(out, name, SIZE_MAX);
}

void escape_json(struct buffer *out, const char *name)
{
    if (!name) {
        buffer_put(out, "null");
        return;
    }
    buffer_put(out, "\"");
    const char *plain = name;
    while (*name) {
        int32_t character;
        const char *start = name;
        name += decode(start, &character);
        bool needs_backslash = character == '"' || character == '\\';
        if (character != INVALID && !needs_backslash && character != '<' && !is_control(character))
            continue;
        buffer_add(out, plain, (size_t)(start - plain));
        plain = name;
        if (character == INVALID)
            buffer_format(out, "\\\\x%02x", (unsigned char)*start);
        else
            buffer_format(out, needs_backslash ? "\\%c" : "\\u%04x", character);
    }
    buffer_put(out, plain);
    buffer_put(out, "\"");
}
