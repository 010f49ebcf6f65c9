/* buffer.h - growing bytes, for text and for arrays. No FILE and no locale is involved.
 *
 * Failure: once memory runs out, `failed` is set and later additions are ignored, so writers check once, at the end. */
#ifndef REPORT_BUFFER_H
#define REPORT_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

struct buffer {  /* empty when zeroed */
    char *bytes; /* followed by a NUL */
    size_t length, capacity;
    bool failed;
};

/* Text that is costly to make, and where it first stood. */
struct buffer_part {
    size_t start, length;
};

/* A buffer as an array. */
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->bytes)
#define BUFFER_COUNT(buffer, type) ((buffer)->length / sizeof(type))

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
/* Appends `part` again. The first time it returns false: then write the part, and end it. `part` may be NULL. */
bool buffer_repeat(struct buffer *buffer, struct buffer_part *part);
void buffer_end_part(const struct buffer *buffer, struct buffer_part *part);
void buffer_add_pointer(struct buffer *buffer, const void *pointer);
void buffer_put(struct buffer *buffer, const char *text);
/* Never give it a floating-point conversion: those follow the host's locale. */
__attribute__((format(printf, 2, 3))) void buffer_format(struct buffer *buffer, const char *format, ...);
/* Appends a file, or returns false with errno set. EFBIG past `limit` bytes. */
bool buffer_add_file(struct buffer *buffer, const char *path, size_t limit);
bool buffer_add_descriptor(struct buffer *buffer, int descriptor, size_t limit);
void buffer_sort(struct buffer *buffer, size_t item_size, int (*compare)(const void *, const void *));
/* The contents as a string, until the next addition. Empty after a failure. */
const char *buffer_text(const struct buffer *buffer);
void buffer_truncate(struct buffer *buffer, size_t length);
/* Hands the bytes to the caller, or NULL after a failure. `length` may be NULL. */
char *buffer_take(struct buffer *buffer, size_t *length);
void buffer_free(struct buffer *buffer);

#endif
