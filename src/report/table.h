/* table.h - a map from any bytes to a zeroed value that never moves. It keeps the order of insertion. */
#ifndef REPORT_TABLE_H
#define REPORT_TABLE_H

#include <stddef.h>

struct table { /* empty when zeroed */
    struct table_entry *head;
};

/* Finds the key's value, or adds a zeroed one of `value_size` bytes. NULL when memory runs out. */
void *table_get(struct table *table, const void *key, size_t key_size, size_t value_size);
void *table_find(const struct table *table, const void *key, size_t key_size);
/* The table's one copy of `key`, aligned for pointers and followed by a NUL. NULL when memory runs out. */
const void *table_intern(struct table *table, const void *key, size_t key_size);
const void *table_key(const void *value);
size_t table_count(const struct table *table);
void *table_first(const struct table *table);
void *table_next(const void *value);
void table_clear(struct table *table);

#endif
