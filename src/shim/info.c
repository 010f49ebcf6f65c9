/* glibc's calls that describe and tune the heap, answered for ours. */
#include "check/compose.h"
#include "phase/thread.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>

EXPORT int malloc_trim(size_t pad)
{
    (void)pad;
    thread_trim();
    return pages_trim();
}

/* Nothing here is tunable, and glibc too accepts what it does not know. */
EXPORT int mallopt(int parameter, int value)
{
    (void)parameter, (void)value;
    return 1;
}

static struct mallinfo2 describe(void)
{
    struct page_totals pages = pages_totals();
    struct heap_totals live = compose_count_live();
    size_t in_use = min_size(live.bytes - min_size(live.bytes, pages.huge_requested), pages.mapped);
    return (struct mallinfo2){.arena = pages.mapped,
                              .hblks = pages.huge_count,
                              .hblkhd = pages.huge_bytes,
                              .uordblks = in_use,
                              .fordblks = pages.mapped - in_use,
                              .keepcost = pages.unreturned};
}

EXPORT struct mallinfo2 mallinfo2(void)
{
    return describe();
}

EXPORT struct mallinfo mallinfo(void)
{
    struct mallinfo2 info = describe();
    return (struct mallinfo){.arena = (int)info.arena,
                             .hblks = (int)info.hblks,
                             .hblkhd = (int)info.hblkhd,
                             .uordblks = (int)info.uordblks,
                             .fordblks = (int)info.fordblks,
                             .keepcost = (int)info.keepcost};
}

EXPORT void malloc_stats(void)
{
    struct mallinfo2 info = describe();
    fprintf(stderr,
            "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n"
            "mmap regions     = %10zu\nmmap bytes       = %10zu\n",
            info.arena + info.hblkhd, info.uordblks + info.hblkhd, info.hblks, info.hblkhd);
}

EXPORT int malloc_info(int flags, FILE *stream)
{
    if (flags)
        return EINVAL;
    struct mallinfo2 info = describe();
    fprintf(stream,
            "<malloc version=\"1\">\n<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
            "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n<system type=\"current\" size=\"%zu\"/>\n</malloc>\n",
            info.fordblks, info.hblks, info.hblkhd, info.arena);
    return 0;
}
