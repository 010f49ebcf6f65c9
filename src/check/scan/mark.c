#include "check/scan/mark.h"

#include "os/sys.h"

/* From this size, asking the kernel which pages hold data is cheaper than faulting in the rest. */
#define SPARSE_FROM (256 * KIB)
enum { PREFETCH_DEPTH = 8 };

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

void marker_open(struct marker *marker, const struct roots *roots)
{
    *marker = (struct marker){.roots = roots, .from = MARK_UNSEEN, .to = MARK_REACHED};
    for (struct span *span = pages_next(NULL); span; span = pages_next(span)) {
        marker->exhausted |= !vector_append(&marker->spans, &span, sizeof span);
        marker->mark_count += align_up(span->capacity, TAG_GROUP);
        if (span->own_mapping)
            add_huge(marker, span);
    }
    marker->marks = meta_alloc(marker->mark_count + 1);
    marker->exhausted |= !marker->marks;
    for (size_t i = 0, used = 0; i < marker->spans.count && !marker->exhausted; i++) {
        struct span *span = ((struct span **)marker->spans.items)[i];
        span->marks = marker->marks + used;
        used += align_up(span->capacity, TAG_GROUP);
    }
}

void marker_close(struct marker *marker)
{
    vector_free(&marker->spans);
    vector_free(&marker->huge);
    vector_free(&marker->pending);
    meta_free(marker->marks, marker->mark_count + 1);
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

INLINE bool find_in(struct span *span, uintptr_t word, struct block *block)
{
    return span && span_has_blocks(span) && block_in(span, (const void *)word, block) && block_is_live(*block);
}

bool marker_find(const struct marker *marker, uintptr_t word, struct block *block)
{
    struct span *span = page_map_get(page_of((const void *)word));
    return find_in(!span && range_holds(marker->huge_range, word) ? find_huge(marker, word) : span, word, block);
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
    marker->blocks += !block.span->own;
    marker->bytes += block.span->own ? 0 : size;
    read_block(marker, block, size, push, marker);
}

INLINE void read_words(struct marker *marker, struct range range)
{
    /* Copies: the compiler must assume that writing a mark changes anything. */
    uintptr_t base = page_map.base, pages = page_map.pages;
    struct span *const *spans = page_map.spans;
    struct range huge = marker->huge_range;
    for (uintptr_t at = align_up(range.start, sizeof at); at + sizeof at <= range.end; at += sizeof at) {
        uintptr_t word = *(const uintptr_t *)at, page = (word - base) >> PAGE_SHIFT;
        struct span *span = page < pages ? spans[page] : NULL;
        struct block block;
        if (unlikely(range_holds(huge, word)) && !span)
            span = find_huge(marker, word);
        if (find_in(span, word, &block))
            reach(marker, block, word);
    }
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
            uint64_t wanted = ~cpu_bytes_at_most(span->states + group, SLOT_PINNED - 1) &
                              cpu_bytes_at_most(span->marks + group, mark);
            for (; wanted; wanted &= wanted - 1) {
                size_t index = group + (size_t)__builtin_ctzll(wanted);
                if (span->marks[index] == mark)
                    visit(block_at(span, index), context);
            }
        }
    }
}
