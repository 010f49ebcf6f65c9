/* ranges.h - finds which of many address ranges holds an address: symbols, compilation units, functions. */
#ifndef REPORT_RANGES_H
#define REPORT_RANGES_H

#include <stdint.h>

#include "report/buffer.h"

struct ranges { /* empty when zeroed */
    struct buffer items;
    bool sorted;
};

/* Among ranges that start together, the lowest `rank` wins. */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, size_t value, unsigned rank);
bool ranges_find(struct ranges *ranges, uint64_t address, size_t *value);
void ranges_free(struct ranges *ranges);

#endif
