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
    number -= SMALL_CLASSES;
    return (8 + number % 8) * (SMALL_MAX / 8) << number / 8;
}

unsigned aligned_class_of(size_t size, size_t alignment)
{
    if (size > SLOT_MAX || alignment > PAGE)
        return CLASSES;
    unsigned size_class = class_of(align_up(max_size(size, 1), alignment));
    while (alignment > MIN_ALIGNMENT && class_size(size_class) & (alignment - 1))
        size_class++;
    return size_class;
}
