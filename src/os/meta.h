/* meta.h - memory for libphase's own structures, outside the program's heap and unseen by the leak scan. */
#ifndef OS_META_H
#define OS_META_H

#include "os/base.h"

/* Zeroed, and on cache lines of its own. NULL when the kernel refuses. */
void *meta_alloc(size_t size);
void meta_free(void *memory, size_t size);

/* A growing array; all zeros is an empty one. */
struct vector {
    void *items;
    size_t count, bytes;
};

bool vector_grow(struct vector *vector, size_t item_size);
/* Adds an item to an array that `compare` keeps in order, since qsort allocates. Quick when the item goes near the end.
 */
bool vector_insert(struct vector *vector, const void *item, size_t item_size,
                   int (*compare)(const void *, const void *));
void vector_free(struct vector *vector);

/* Returns the new last item, or NULL. */
INLINE void *vector_push(struct vector *vector, size_t item_size)
{
    if (unlikely((vector->count + 1) * item_size > vector->bytes) && !vector_grow(vector, item_size))
        return NULL;
    return (char *)vector->items + vector->count++ * item_size;
}

INLINE bool vector_append(struct vector *vector, const void *item, size_t item_size)
{
    void *last = vector_push(vector, item_size);
    if (last)
        __builtin_memcpy(last, item, item_size);
    return last;
}

#endif
