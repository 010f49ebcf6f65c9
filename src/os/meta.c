#include "os/meta.h"

#include "os/lock.h"
#include "os/region.h"

/* Up to this size, pieces are cut from shared chunks and kept for reuse; larger ones are mappings. */
#define PIECE_MAX (16 * KIB)
#define CHUNK (256 * KIB)

static void *spare[PIECE_MAX / CACHE_LINE + 1];
static struct range chunk;

static void *cut(size_t size)
{
    if (chunk.end - chunk.start < size) {
        uintptr_t start = (uintptr_t)region_map(CHUNK, PAGE);
        if (!start)
            return NULL;
        chunk = (struct range){start, start + CHUNK};
    }
    chunk.start += size;
    return (void *)(chunk.start - size);
}

void *meta_alloc(size_t size)
{
    if (size > PIECE_MAX)
        return region_map(align_up(size, PAGE), PAGE);
    size = align_up(size, CACHE_LINE);
    lock_take(LOCK_META);
    void **used = spare[size / CACHE_LINE];
    if (used)
        spare[size / CACHE_LINE] = *used;
    void *piece = used ? used : cut(size);
    lock_drop(LOCK_META);
    return used ? memset(piece, 0, size) : piece;
}

void meta_free(void *memory, size_t size)
{
    if (!memory)
        return;
    if (size > PIECE_MAX) {
        region_unmap(memory, align_up(size, PAGE));
        return;
    }
    void **list = &spare[align_up(size, CACHE_LINE) / CACHE_LINE];
    lock_take(LOCK_META);
    *(void **)memory = *list;
    *list = memory;
    lock_drop(LOCK_META);
}

bool vector_grow(struct vector *vector, size_t item_size)
{
    size_t bytes = max_size(2 * vector->bytes, (size_t)4 << ceil_log2(max_size(item_size, CACHE_LINE)));
    void *items = meta_alloc(bytes);
    if (!items)
        return false;
    if (vector->count)
        memcpy(items, vector->items, vector->count * item_size);
    meta_free(vector->items, vector->bytes);
    vector->items = items;
    vector->bytes = bytes;
    return true;
}

bool vector_insert(struct vector *vector, const void *item, size_t item_size,
                   int (*compare)(const void *, const void *))
{
    char *at = vector_push(vector, item_size);
    if (!at)
        return false;
    for (; at > (char *)vector->items && compare(at - item_size, item) > 0; at -= item_size)
        memcpy(at, at - item_size, item_size);
    memcpy(at, item, item_size);
    return true;
}

void vector_free(struct vector *vector)
{
    meta_free(vector->items, vector->bytes);
    *vector = (struct vector){0};
}
