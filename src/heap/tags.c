#include "heap/tags.h"

#include "os/region.h"

#include <utlist.h>

/* One page of states, cut into tables of one power-of-two size. A chunk starts with its sheets' headers. */
struct sheet {
    struct sheet *prev, *next;
    uint8_t *states;
    uint64_t vacant; /* a bit for each table */
    unsigned order;  /* a table is TAG_GROUP << order slots */
};

enum { ORDERS = 7, STATES_OFFSET = TAG_CHUNK / 8, SHEETS = STATES_OFFSET / PAGE };
static_assert(TAG_GROUP << (ORDERS - 1) == TAGS_MAX && TAGS_MAX == PAGE, "the largest table fills a sheet");

static struct sheet *open_sheets[ORDERS], *empty_sheets, *purged_sheets;

static uint64_t all_tables(unsigned order)
{
    return low_bits(TAGS_MAX / TAG_GROUP >> order);
}

static struct sheet *take_sheet(void)
{
    if (!empty_sheets && !purged_sheets) {
        struct sheet *chunk = region_map(TAG_CHUNK, TAG_CHUNK);
        if (!chunk)
            return NULL;
        for (size_t i = SHEETS; i-- > 0;) {
            chunk[i].states = (uint8_t *)chunk + STATES_OFFSET + i * PAGE;
            LL_PREPEND(purged_sheets, &chunk[i]);
        }
    }
    struct sheet **list = empty_sheets ? &empty_sheets : &purged_sheets, *sheet = *list;
    *list = sheet->next;
    return sheet;
}

uint8_t *tags_take(size_t slots)
{
    unsigned order = ceil_log2((slots + TAG_GROUP - 1) / TAG_GROUP);
    struct sheet *sheet = open_sheets[order];
    if (!sheet) {
        sheet = take_sheet();
        if (!sheet)
            return NULL;
        sheet->order = order;
        sheet->vacant = all_tables(order);
        DL_PREPEND(open_sheets[order], sheet);
    }
    size_t size = (size_t)TAG_GROUP << order;
    uint8_t *states = sheet->states + (size_t)__builtin_ctzll(sheet->vacant) * size;
    sheet->vacant &= sheet->vacant - 1;
    if (!sheet->vacant)
        DL_DELETE(open_sheets[order], sheet);
    return memset(states, SLOT_UNUSED, align_up(slots, TAG_GROUP));
}

void tags_give(uint8_t *states)
{
    size_t offset = (uintptr_t)states % TAG_CHUNK;
    struct sheet *sheet = (struct sheet *)(states - offset) + (offset - STATES_OFFSET) / PAGE;
    if (!sheet->vacant)
        DL_PREPEND(open_sheets[sheet->order], sheet);
    sheet->vacant |= (uint64_t)1 << (offset % PAGE / TAG_GROUP >> sheet->order);
    if (sheet->vacant == all_tables(sheet->order)) {
        DL_DELETE(open_sheets[sheet->order], sheet);
        LL_PREPEND(empty_sheets, sheet);
    }
}

void tags_purge(void)
{
    while (empty_sheets) {
        struct sheet *sheet = empty_sheets;
        empty_sheets = sheet->next;
        region_purge(sheet->states, PAGE);
        region_purge(tag_wide(sheet->states), PAGE * sizeof(uint16_t));
        region_purge(tag_origin(sheet->states), PAGE * sizeof(uint32_t));
        LL_PREPEND(purged_sheets, sheet);
    }
}
