#include "heap/size_class.h"

#include "os/cpu.h"

#define CLASS(units) ((units) <= FINE_CLASSES ? (units) - ((units) > 0) : FINE_CLASSES + ((units)-FINE_CLASSES - 1) / 2)
#define FOUR(units) CLASS(units), CLASS((units) + 1), CLASS((units) + 2), CLASS((units) + 3)
#define SIXTEEN(units) FOUR(units), FOUR((units) + 4), FOUR((units) + 8), FOUR((units) + 12)

const uint8_t small_classes[] = {SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48), CLASS(64)};

size_t class_size(unsigned size_class)
{
    size_t number = size_class + 1;
    if (number <= FINE_CLASSES)
        return number * 16;
    if (number <= SMALL_CLASSES)
        return FINE_MAX + (number - FINE_CLASSES) * 32;
    if (number > PLAIN_CLASSES)
        return (size_t)SMALL_MAX << (number - PLAIN_CLASSES);
    size_t step = size_class - SMALL_CLASSES;
    return ((8 + step % 8) * (SMALL_MAX / 8) << step / 8) + MEDIUM_EXTRA;
}

unsigned overaligned_class_of(size_t size, size_t alignment)
{
    size_t rounded = align_up(max_size(size, 1), alignment);
    if (rounded <= SMALL_MAX)
        return small_class_of(rounded);
    if (alignment <= MEDIUM_EXTRA)
        return class_of(max_size(size, SMALL_MAX + 1));
    if (alignment > PAGE || rounded > ALIGNED_MAX)
        return CLASSES;
    return PLAIN_CLASSES + ceil_log2(rounded) - floor_log2(2 * SMALL_MAX);
}
