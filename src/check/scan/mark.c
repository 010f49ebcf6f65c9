#include "check/scan/mark.h"

#include "os/sys.h"

/* From this size, asking the kernel which pages hold data is cheaper than faulting in the rest. */
#define SPARSE_FROM (256 * KIB)
enum { PREFETCH_DEPTH = 8, SIEVE_WORDS = 64 };

static int by_base(const void *a, const void *b)
{
    return (*(struct span *const *)a)->base > (*(struct span *const *)b)->base ? 1 : -1;
}

static void add_huge(struct marker *marker, struct span *span)
{
    if (!vector_insert(&marker->huge, &span, sizeof span, by_base)) {
        marker->exhausted = true;
        return;
    }
    struct span **all = marker->huge.items, *last = all[marker->huge.count - 1];
    marker->huge_range = (struct range){(uintptr_t)all[0]->base, (uintptr_t)last->base + last->pages * PAGE};
}

static void set_unreached(struct marker *marker, const struct span *span, bool any)
{
    if (!span->own_mapping)
        memset(marker->unreached + page_of(span->base), any, span->pages);
}

void marker_open(struct marker *marker, const struct roots *roots)
{
    *marker = (struct marker){.roots = roots, .from = MARK_UNSEEN, .to = MARK_REACHED};
    for (struct span *span = pages_next(NULL); span; span = pages_next(span)) {
        marker->exhausted |= !vector_append(&marker->spans, &span, sizeof span);
        marker->mark_count += align_up(span->capacity, TAG_GROUP);
        if (span->own_mapping)
            add_huge(marker, span);
    }
    marker->pages = page_map.pages;
    marker->marks = meta_alloc(marker->mark_count + 1);
    marker->unreached = meta_alloc(marker->pages + 1);
    marker->exhausted |= !marker->marks || !marker->unreached;
    for (size_t i = 0, used = 0; i < marker->spans.count && !marker->exhausted; i++) {
        struct span *span = ((struct span **)marker->spans.items)[i];
        span->marks = marker->marks + used;
        used += align_up(span->capacity, TAG_GROUP);
        span->unreached = 0;
        for (size_t group = 0; group < span->capacity; group += TAG_GROUP)
            span->unreached += count_bits(span_live_in_group(span, group));
        set_unreached(marker, span, span->unreached);
    }
}

void marker_close(struct marker *marker)
{
    vector_free(&marker->spans);
    vector_free(&marker->huge);
    vector_free(&marker->pending);
    meta_free(marker->marks, marker->mark_count + 1);
    meta_free(marker->unreached, marker->pages + 1);
}

static NOINLINE struct span *find_huge(const struct marker *marker, uintptr_t word)
{
    struct span *const *spans = marker->huge.items;
    size_t low = 0, high = marker->huge.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *((uintptr_t)spans[middle]->base <= word ? &low : &high) = middle;
    }
    return spans[low];
}

INLINE bool find(const struct marker *marker, uintptr_t word, struct block *block)
{
    struct span *span = page_map_get(page_of((const void *)word));
    if (unlikely(!span) && range_holds(marker->huge_range, word))
        span = find_huge(marker, word);
    return span && span_has_blocks(span) && block_in(span, (const void *)word, block) && block_is_live(*block);
}

bool marker_find(const struct marker *marker, uintptr_t word, struct block *block)
{
    return find(marker, word, block);
}

static void push(struct range range, void *argument)
{
    struct marker *marker = argument;
    marker->exhausted |= !vector_append(&marker->pending, &range, sizeof range);
}

/* The program can make whole pages of a block unreadable, in ways that no list of mappings shows. */
static NOINLINE bool has_hole(struct range range)
{
    for (uintptr_t page = align_up(range.start, PAGE); page + PAGE <= range.end; page += PAGE)
        if (!sys_readable(page))
            return true;
    return false;
}

INLINE void read_block(const struct marker *marker, struct block block, size_t size, range_visitor *visit,
                       void *context)
{
    struct range range = {(uintptr_t)block_start(block), (uintptr_t)block_start(block) + size};
    if (unlikely(size >= PAGE) && (size >= SPARSE_FROM || has_hole(range)))
        roots_each_written(marker->roots, range, visit, context);
    else
        visit(range, context);
}

void marker_read_block(const struct marker *marker, struct block block, range_visitor *visit, void *context)
{
    read_block(marker, block, block_size(block), visit, context);
}

INLINE void reach(struct marker *marker, struct block block, uintptr_t word)
{
    uint8_t *mark = mark_of(block);
    bool rival_leader = *mark == MARK_LEADER && marker->leader && mark != marker->leader;
    if (*mark != marker->from && likely(!rival_leader))
        return;
    size_t size = block_size(block);
    if (word - (uintptr_t)block_start(block) > size)
        return;
    if (unlikely(rival_leader)) {
        *mark = MARK_HELD;
        return;
    }
    *mark = marker->to;
    if (marker->to == MARK_REACHED && --block.span->unreached == 0)
        set_unreached(marker, block.span, false);
    marker->blocks += !block.span->own;
    marker->bytes += block.span->own ? 0 : size;
    read_block(marker, block, size, push, marker);
}

INLINE void follow(struct marker *marker, uintptr_t word)
{
    struct block block;
    if (find(marker, word, &block))
        reach(marker, block, word);
}

/* In a long block it is hard to predict which words are pointers, and most lead to blocks that have been reached. So a
 * pass with no branch on any word finds the few that may be news. */
static NOINLINE void sieve_words(struct marker *marker, const uintptr_t *words)
{
    uint64_t news = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < SIEVE_WORDS; i++) {
        size_t page = min_size(page_of((const void *)words[i]), marker->pages);
        news = 2 * news + (marker->unreached[page] | range_holds(marker->huge_range, words[i]));
    }
    for (; news; news &= news - 1)
        follow(marker, words[SIEVE_WORDS - 1 - cpu_lowest_bit(news)]);
}

INLINE void read_words(struct marker *marker, struct range range)
{
    const uintptr_t *words = (const uintptr_t *)align_up(range.start, sizeof *words);
    const uintptr_t *end = (const uintptr_t *)align_down(range.end, sizeof *end);
    for (; unlikely(end - words >= SIEVE_WORDS); words += SIEVE_WORDS)
        sieve_words(marker, words);
    for (; words < end; words++)
        follow(marker, *words);
}

/* Ranges wait their turn in a short queue, while the memory that they name is fetched. */
static void drain(struct marker *marker)
{
    struct range queue[PREFETCH_DEPTH];
    for (size_t head = 0, tail = 0;; head++) {
        while (tail - head < PREFETCH_DEPTH && marker->pending.count) {
            struct range range = ((struct range *)marker->pending.items)[--marker->pending.count];
            __builtin_prefetch((const void *)range.start);
            queue[tail++ % PREFETCH_DEPTH] = range;
        }
        if (head == tail)
            return;
        read_words(marker, queue[head % PREFETCH_DEPTH]);
    }
}

void mark_from_range(struct range range, void *marker)
{
    push(range, marker);
    drain(marker);
}

void mark_from_block(struct marker *marker, struct block block)
{
    marker_read_block(marker, block, push, marker);
    drain(marker);
}

void marker_each(struct marker *marker, uint8_t mark, void (*visit)(struct block, void *), void *context)
{
    for (size_t i = 0; i < marker->spans.count; i++) {
        struct span *span = ((struct span **)marker->spans.items)[i];
        for (size_t group = 0; group < span->reach && !span->own; group += TAG_GROUP) {
            uint64_t wanted = span_live_in_group(span, group) & cpu_bytes_at_most(span->marks + group, mark);
            for (; wanted; wanted &= wanted - 1) {
                size_t index = group + (size_t)__builtin_ctzll(wanted);
                if (span->marks[index] == mark)
                    visit(block_at(span, index), context);
            }
        }
    }
}
