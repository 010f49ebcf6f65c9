#include "os/region.h"

#include "os/lock.h"
#include "os/sys.h"

#include <errno.h>
#include <sys/mman.h>

static struct range first_ranges[64];
static struct range *ranges = first_ranges;
static size_t range_count, range_capacity = COUNT_OF(first_ranges);
static struct range stockpile, stock; /* all of it, and what is left */

static long map(uintptr_t start, size_t size, int flags)
{
    return SYSCALL(mmap, start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

/* The index of the first range that ends at or after `address`. */
static size_t position_of(uintptr_t address)
{
    size_t low = 0, high = range_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].end < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void splice(size_t at, size_t removed, const struct range *added, size_t count)
{
    memmove(&ranges[at + count], &ranges[at + removed], (range_count - at - removed) * sizeof *ranges);
    memcpy(&ranges[at], added, count * sizeof *ranges);
    range_count += count - removed;
}

static void record(uintptr_t start, size_t size)
{
    struct range merged = {start, start + size};
    size_t at = position_of(start), end = at;
    for (; end < range_count && ranges[end].start <= merged.end; end++)
        merged = (struct range){min_size(merged.start, ranges[end].start), max_size(merged.end, ranges[end].end)};
    splice(at, end - at, &merged, 1);
}

static void forget(uintptr_t start, size_t size)
{
    size_t at = position_of(start + 1), count = 0;
    struct range rest[2];
    if (ranges[at].start < start)
        rest[count++] = (struct range){ranges[at].start, start};
    if (start + size < ranges[at].end)
        rest[count++] = (struct range){start + size, ranges[at].end};
    splice(at, 1, rest, count);
}

/* Takes the lock, and makes sure that recording one change cannot fail. */
static bool begin_change(void)
{
    lock_take(LOCK_REGIONS);
    if (range_count + 3 <= range_capacity)
        return true;
    size_t size = align_up(4 * range_capacity * sizeof *ranges, PAGE);
    long grown = map(0, size, 0);
    if (grown < 0)
        return false;
    ranges = memcpy((void *)grown, ranges, range_count * sizeof *ranges);
    range_capacity = size / sizeof *ranges;
    record((uintptr_t)grown, size);
    return true;
}

void *region_map_unrecorded(size_t size, size_t alignment)
{
    size_t padded;
    long mapped = __builtin_add_overflow(size, alignment - PAGE, &padded) ? -ENOMEM : map(0, padded, 0);
    if (mapped < 0)
        return NULL;
    uintptr_t start = align_up((uintptr_t)mapped, alignment);
    size_t before = start - (uintptr_t)mapped, after = padded - before - size;
    if (before)
        SYSCALL(munmap, mapped, before);
    if (after)
        SYSCALL(munmap, start + size, after);
    return (void *)start;
}

static uintptr_t map_aligned(size_t size, size_t alignment)
{
    uintptr_t start = align_up(stock.start, alignment);
    if (start < stock.end && size <= stock.end - start) {
        stock.start = start + size;
        return start;
    }
    start = (uintptr_t)region_map_unrecorded(size, alignment);
    if (start)
        record(start, size);
    return start;
}

void *region_map(size_t size, size_t alignment)
{
    uintptr_t start = begin_change() ? map_aligned(size, alignment) : 0;
    lock_drop(LOCK_REGIONS);
    return (void *)start;
}

void *region_map_table(size_t size)
{
    void *table = region_map(size, size >= HUGE_PAGE ? HUGE_PAGE : PAGE);
    if (table && !stock.end && size >= HUGE_PAGE)
        SYSCALL(madvise, table, size, MADV_HUGEPAGE);
    if (table && !stock.end)
        region_touch(table, size);
    return table;
}

int region_map_at(uintptr_t start, size_t size)
{
    long mapped = begin_change() ? map(start, size, MAP_FIXED_NOREPLACE) : -ENOMEM;
    if (mapped == (long)start) {
        record(start, size);
    } else if (mapped >= 0) { /* emulators take the address as a hint */
        SYSCALL(munmap, mapped, size);
        mapped = -EEXIST;
    }
    lock_drop(LOCK_REGIONS);
    return mapped < 0 ? (int)mapped : 0;
}

void *region_remap(void *start, size_t size, size_t new_size)
{
    long moved = begin_change() ? SYSCALL(mremap, start, size, new_size, MREMAP_MAYMOVE) : -ENOMEM;
    if (moved >= 0) {
        forget((uintptr_t)start, size);
        record((uintptr_t)moved, new_size);
    }
    lock_drop(LOCK_REGIONS);
    return moved < 0 ? NULL : (void *)moved;
}

void region_unmap(void *start, size_t size)
{
    if (begin_change() && !range_holds(stockpile, (uintptr_t)start) && SYSCALL(munmap, start, size) == 0)
        forget((uintptr_t)start, size);
    lock_drop(LOCK_REGIONS);
}

bool region_purge(void *start, size_t size)
{
    return !stock.end && SYSCALL(madvise, start, size, MADV_DONTNEED) == 0;
}

void region_touch(void *start, size_t size)
{
    if (SYSCALL(madvise, start, size, MADV_POPULATE_WRITE) == 0)
        return;
    for (volatile char *page = start; size; page += PAGE, size -= PAGE)
        *page = *page;
}

void region_stockpile(size_t size)
{
    uintptr_t start = (uintptr_t)region_map(size, PAGE);
    if (start)
        stockpile = stock = (struct range){start, start + size};
}

struct range region_first_foreign(struct range range)
{
    size_t at = position_of(range.start + 1);
    return range_first_gap(range, &ranges[at], range_count - at);
}

bool region_overlaps(struct range range)
{
    size_t at = position_of(range.start + 1);
    return at < range_count && ranges[at].start < range.end;
}
