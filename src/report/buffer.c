#include "report/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 128, READ_STEP = 16384 };

/* Makes room for `length` more bytes and a NUL. */
static bool reserve(struct buffer *buffer, size_t length)
{
    if (buffer->failed)
        return false;
    if (length < buffer->capacity - buffer->length)
        return true;
    size_t capacity = 2 * buffer->capacity + length + FIRST_CAPACITY;
    char *bytes = realloc(buffer->bytes, capacity);
    if (!bytes) {
        buffer->failed = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    bytes[buffer->length] = '\0';
    return true;
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (!buffer->bytes)
        return;
    buffer->length = length;
    buffer->bytes[length] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0 || !reserve(buffer, length))
        return;
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer_truncate(buffer, buffer->length + length);
}

bool buffer_repeat(struct buffer *buffer, struct buffer_part *part)
{
    if (!part)
        return false;
    if (part->length == 0)
        part->start = buffer->length;
    else if (reserve(buffer, part->length)) /* first, since it may move the bytes */
        buffer_add(buffer, buffer->bytes + part->start, part->length);
    return part->length > 0;
}

void buffer_end_part(const struct buffer *buffer, struct buffer_part *part)
{
    if (part)
        part->length = buffer->length - part->start;
}

void buffer_add_pointer(struct buffer *buffer, const void *pointer)
{
    buffer_add(buffer, &pointer, sizeof pointer);
}

void buffer_put(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = 0; reserve(buffer, needed);) {
        size_t room = buffer->capacity - buffer->length;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer->bytes + buffer->length, room, format, arguments);
        va_end(arguments);
        buffer->failed = length < 0;
        needed = (size_t)length;
        if (needed < room) {
            buffer->length += needed;
            return;
        }
    }
}

bool buffer_add_descriptor(struct buffer *buffer, int descriptor, size_t limit)
{
    for (size_t start = buffer->length; reserve(buffer, READ_STEP) && buffer->length - start <= limit;) {
        ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, buffer->bytes + buffer->length, READ_STEP));
        if (length <= 0)
            return length == 0;
        buffer_truncate(buffer, buffer->length + (size_t)length);
    }
    errno = buffer->failed ? ENOMEM : EFBIG;
    return false;
}

bool buffer_add_file(struct buffer *buffer, const char *path, size_t limit)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return false;
    bool whole = buffer_add_descriptor(buffer, descriptor, limit);
    close(descriptor);
    return whole;
}

void buffer_sort(struct buffer *buffer, size_t item_size, int (*compare)(const void *, const void *))
{
    if (buffer->length)
        qsort(buffer->bytes, buffer->length / item_size, item_size, compare);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes && !buffer->failed ? buffer->bytes : "";
}

char *buffer_take(struct buffer *buffer, size_t *length)
{
    if (!reserve(buffer, 0))
        buffer_free(buffer);
    char *bytes = buffer->bytes;
    if (length)
        *length = buffer->length;
    *buffer = (struct buffer){0};
    return bytes;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
