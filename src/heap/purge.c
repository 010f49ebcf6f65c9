#include "heap/purge.h"

#include "heap/page_map.h"
#include "heap/runs.h"
#include "os/region.h"
#include "os/sys.h"

#define ALLOWANCE_MIN (8 * MIB / PAGE)
#define ALLOWANCE_MAX (256 * MIB / PAGE)
#define DECAY_FLOOR (2 * MIB / PAGE)
enum { DECAY_MS = 1000, CALLS_PER_CLOCK = 16 };

static size_t dirty;                     /* free pages that may be resident */
static size_t allowance = ALLOWANCE_MIN; /* on top of a share of the pages in use */
static size_t recently_purged, unused_all_period;
static uint64_t period_end;

void purge_note_taken(size_t first, size_t count)
{
    size_t reused = page_map_count_dirty(first, count), regretted = min_size(count - reused, recently_purged);
    dirty -= reused;
    unused_all_period = min_size(unused_all_period, dirty);
    recently_purged -= regretted;
    allowance = min_size(allowance + regretted, ALLOWANCE_MAX);
}

void purge_note_freed(size_t first, size_t count)
{
    page_map_mark(first, count, true);
    dirty += count;
}

/* Long runs go first: allocation prefers the short ones. */
static bool purge_down_to(size_t target)
{
    size_t before = dirty;
    for (const struct span *run = runs_next(NULL); run && dirty > target; run = runs_next(run)) {
        size_t first = page_of(run->base), end = first + run->pages;
        /* The front of a run is used next, so that is what stays. */
        size_t in_run = page_map_count_dirty(first, run->pages), spared = in_run - min_size(in_run, dirty - target);
        for (size_t count; (count = page_map_next_dirty(&first, end)); first += count) {
            size_t kept = min_size(spared, count);
            spared -= kept;
            if (kept == count)
                continue;
            if (!region_purge(page_address(first + kept), (count - kept) * PAGE))
                continue; /* locked pages keep their contents */
            page_map_mark(first + kept, count - kept, false);
            dirty -= count - kept;
        }
    }
    tags_purge();
    recently_purged += before - dirty;
    return dirty < before;
}

static bool decay(void)
{
    uint64_t now = sys_milliseconds();
    if (now < period_end)
        return false;
    size_t idle = unused_all_period / 2;
    recently_purged /= 2;
    allowance = max_size(allowance - min_size(allowance, idle), ALLOWANCE_MIN);
    bool purged = idle && purge_down_to(dirty - idle);
    unused_all_period = dirty;
    period_end = now + DECAY_MS;
    return purged;
}

bool purge_if_due(size_t used)
{
    static unsigned calls;
    static size_t stuck; /* what the kernel would not take last time */
    size_t most = allowance + used / 4;
    stuck = min_size(stuck, dirty);
    if (dirty - stuck <= most)
        return dirty > DECAY_FLOOR && ++calls % CALLS_PER_CLOCK == 0 && decay();
    bool purged = purge_down_to(most / 2);
    unused_all_period = min_size(unused_all_period, dirty);
    stuck = dirty - min_size(dirty, most / 2);
    return purged;
}

bool purge_everything(void)
{
    bool purged = purge_down_to(0);
    recently_purged = unused_all_period = 0;
    allowance = ALLOWANCE_MIN;
    return purged;
}

size_t purge_unreturned(void)
{
    return dirty;
}
