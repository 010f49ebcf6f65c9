#include "check/usage.h"

#include "check/settings.h"
#include "os/hash.h"
#include "os/lock.h"
#include "stack/names.h"
#include "stack/origin.h"

#include <stdlib.h>

enum { STACKS_SHOWN_MAX = 10000 };

struct figures {
    uint32_t key; /* a stack, or a name */
    uint64_t blocks, bytes, live, peak;
};

struct tally {
    struct figures figures;
    UT_hash_handle hh;
};

static struct tally *by_stack, *by_name;

static struct figures *figures_of(struct tally **table, uint32_t key)
{
    static struct figures uncounted; /* when memory runs out */
    struct tally *tally;
    HASH_FIND_BYHASHVALUE(hh, *table, &key, sizeof key, (unsigned)scramble(key), tally);
    if (!tally && (tally = meta_alloc(sizeof *tally))) {
        tally->figures.key = key;
        HASH_ADD_BYHASHVALUE(hh, *table, figures.key, sizeof key, (unsigned)scramble(key), tally);
    }
    return tally ? &tally->figures : &uncounted;
}

static void count(uint32_t origin, size_t size, bool added)
{
    struct figures *both[] = {figures_of(&by_stack, origin_stack(origin)),
                              figures_of(&by_name, origin_labels(origin).name)};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        both[i]->blocks += added;
        both[i]->bytes += added ? size : 0;
        both[i]->live += added ? size : -min_size(size, both[i]->live);
        both[i]->peak = max_size(both[i]->peak, both[i]->live);
    }
}

void usage_add(uint32_t origin, size_t size)
{
    count(origin, size, true);
}

void usage_remove(uint32_t origin, size_t size)
{
    count(origin, size, false);
}

static int most_bytes_first(const void *a, const void *b)
{
    uint64_t left = ((const struct figures *)a)->bytes, right = ((const struct figures *)b)->bytes;
    return (left < right) - (left > right);
}

static void report_table(struct draft *draft, enum report_list list, struct tally *const *table)
{
    struct vector copies = {0};
    lock_take(LOCK_METER);
    for (const struct tally *tally = *table; tally; tally = tally->hh.next)
        vector_append(&copies, &tally->figures, sizeof tally->figures);
    lock_drop(LOCK_METER);
    struct figures *all = copies.items;
    if (copies.count > STACKS_SHOWN_MAX) {
        qsort(all, copies.count, sizeof *all, most_bytes_first);
        report_add_hint(draft->report, "usage is shown for the 10000 stacks that allocated the most");
    }
    for (size_t i = 0; i < min_size(copies.count, STACKS_SHOWN_MAX); i++) {
        struct report_record record = {.blocks = all[i].blocks, .bytes = all[i].bytes, .peak_bytes = all[i].peak};
        if (list == REPORT_PHASE_USAGE)
            record.phase = name_text((uint16_t)all[i].key);
        else
            record.stack = compose_stack(draft, all[i].key);
        report_add(draft->report, list, &record);
    }
    vector_free(&copies);
}

void usage_report(struct draft *draft)
{
    report_table(draft, REPORT_PHASE_USAGE, &by_name);
    if (check_settings.stacks)
        report_table(draft, REPORT_STACK_USAGE, &by_stack);
}
