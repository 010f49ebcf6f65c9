#include "report/ranges.h"

struct range {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this range and all before it, so a search knows when to stop looking back */
    size_t value;
    unsigned rank;
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, size_t value, unsigned rank)
{
    /* Linkers leave discarded code at address 0, where it would cover real code. */
    if (start == 0 || start >= end)
        return;
    buffer_add(&ranges->items, &(struct range){start, end, end, value, rank}, sizeof(struct range));
    ranges->sorted = false;
}

static int compare(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->value < b->value) - (a->value > b->value);
}

bool ranges_find(struct ranges *ranges, uint64_t address, size_t *value)
{
    struct range *items = BUFFER_ITEMS(&ranges->items, struct range);
    size_t high = BUFFER_COUNT(&ranges->items, struct range);
    if (!ranges->sorted) {
        buffer_sort(&ranges->items, sizeof *items, compare);
        for (size_t i = 1; i < high; i++)
            items[i].reach = items[i].end > items[i - 1].reach ? items[i].end : items[i - 1].reach;
        ranges->sorted = true;
    }
    for (size_t low = 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; high > 0 && items[high - 1].reach > address; high--) {
        if (items[high - 1].end > address) {
            *value = items[high - 1].value;
            return true;
        }
    }
    return false;
}

void ranges_free(struct ranges *ranges)
{
    buffer_free(&ranges->items);
}
