/* table.c - the only use of uthash's macros in the report code. */
#include "report/table.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "os/base.h"

/* Keys are often whole stacks, and uthash's own hashes take a byte at a time. */
static unsigned hash_words(const char *key, size_t size)
{
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash << 27 | hash >> 37) + scramble(word); /* so that no multiplication waits for the last */
    }
    word = 0;
    memcpy(&word, key, size);
    return (unsigned)(scramble(scramble(hash) ^ word) >> 32);
}

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct table_entry {
    UT_hash_handle hh;
    alignas(uint64_t) char value[]; /* then the key, then a NUL */
};

static const struct table_entry *entry_of(const void *value)
{
    return (const void *)((const char *)value - offsetof(struct table_entry, value));
}

static void *value_of(struct table_entry *entry)
{
    return entry ? entry->value : NULL;
}

static void *find_hashed(const struct table *table, const void *key, size_t key_size, unsigned hash)
{
    struct table_entry *entry;
    HASH_FIND_BYHASHVALUE(hh, table->head, key, key_size, hash, entry);
    return value_of(entry);
}

void *table_find(const struct table *table, const void *key, size_t key_size)
{
    return find_hashed(table, key, key_size, hash_words(key, key_size));
}

void *table_get(struct table *table, const void *key, size_t key_size, size_t value_size)
{
    unsigned hash = hash_words(key, key_size);
    void *value = find_hashed(table, key, key_size, hash);
    if (value)
        return value;
    size_t key_offset = (value_size + alignof(uint64_t) - 1) & -alignof(uint64_t);
    struct table_entry *entry = calloc(1, sizeof *entry + key_offset + key_size + 1);
    if (!entry)
        return NULL;
    const void *copy = memcpy(entry->value + key_offset, key, key_size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->head, copy, key_size, hash, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return NULL;
    }
    return entry->value;
}

const void *table_intern(struct table *table, const void *key, size_t key_size)
{
    const void *value = table_get(table, key, key_size, 0);
    return value ? table_key(value) : NULL;
}

const void *table_key(const void *value)
{
    return entry_of(value)->hh.key;
}

size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->head);
}

void *table_first(const struct table *table)
{
    return value_of(table->head);
}

void *table_next(const void *value)
{
    return value_of(entry_of(value)->hh.next);
}

void table_clear(struct table *table)
{
    struct table_entry *entry = table->head;
    HASH_CLEAR(hh, table->head);
    while (entry) {
        struct table_entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
