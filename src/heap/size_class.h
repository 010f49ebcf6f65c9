/* size_class.h - the sizes in which slots come.
 *
 * Small slots go in steps of 16 to 256, and of 32 to 1024. Medium ones come eight to each doubling, and are a cache
 * line longer than that. So buffers whose size is a power of two do not share cache sets, and a pointer just past one,
 * or just before the next, is not taken for a pointer to its neighbour. A few more classes serve large alignments. */
#ifndef HEAP_SIZE_CLASS_H
#define HEAP_SIZE_CLASS_H

#include "os/base.h"

enum {
    MIN_ALIGNMENT = 16,
    FINE_MAX = 256,
    SMALL_MAX = 1024, /* the inlined fast paths serve sizes up to here */
    MEDIUM_EXTRA = 64,
    MEDIUM_GAP = 16, /* the least that a medium block leaves of its slot */
    ALIGNED_MAX = 32768,
    SLOT_MAX = ALIGNED_MAX + MEDIUM_EXTRA - MEDIUM_GAP, /* the largest size that gets a slot */
    FINE_CLASSES = FINE_MAX / 16,
    SMALL_CLASSES = FINE_CLASSES + (SMALL_MAX - FINE_MAX) / 32,
    PLAIN_CLASSES = SMALL_CLASSES + 5 * 8 + 1,
    CLASSES = PLAIN_CLASSES + 5,
};

extern HIDDEN const uint8_t small_classes[SMALL_MAX / 16 + 1];

INLINE unsigned small_class_of(size_t size)
{
    return small_classes[(size + 15) / 16];
}

/* For sizes up to SLOT_MAX. */
INLINE unsigned class_of(size_t size)
{
    if (size <= SMALL_MAX)
        return small_class_of(size);
    size_t last = size - 1 - (MEDIUM_EXTRA - MEDIUM_GAP);
    unsigned doubling = floor_log2(last);
    return SMALL_CLASSES + 1 + (doubling - floor_log2(SMALL_MAX)) * 8 + (unsigned)(last >> (doubling - 3) & 7);
}

size_t class_size(unsigned size_class);
unsigned overaligned_class_of(size_t size, size_t alignment);

/* The smallest class that holds `size` in slots that all have `alignment`, or CLASSES. */
INLINE unsigned aligned_class_of(size_t size, size_t alignment)
{
    if (size > SLOT_MAX)
        return CLASSES;
    return likely(alignment <= MIN_ALIGNMENT) ? class_of(size) : overaligned_class_of(size, alignment);
}

#endif
