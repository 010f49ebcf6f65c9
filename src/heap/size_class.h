/* size_class.h - the sizes in which slots come: steps of 16 to 256, of 32 to 1024, then eight to each doubling. */
#ifndef HEAP_SIZE_CLASS_H
#define HEAP_SIZE_CLASS_H

#include "os/base.h"

enum {
    MIN_ALIGNMENT = 16,
    FINE_MAX = 256,
    SMALL_MAX = 1024, /* the inlined fast paths serve sizes up to here */
    SLOT_MAX = 32768,
    FINE_CLASSES = FINE_MAX / 16,
    SMALL_CLASSES = FINE_CLASSES + (SMALL_MAX - FINE_MAX) / 32,
    CLASSES = SMALL_CLASSES + 5 * 8,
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
    unsigned doubling = floor_log2(size - 1);
    return SMALL_CLASSES + (doubling - floor_log2(SMALL_MAX)) * 8 + ((size - 1) >> (doubling - 3) & 7);
}

size_t class_size(unsigned size_class);
/* The smallest class that holds `size` in slots that all have `alignment`, or CLASSES. */
unsigned aligned_class_of(size_t size, size_t alignment);

#endif
