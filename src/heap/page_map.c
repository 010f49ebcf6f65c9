#include "heap/page_map.h"

#include "os/meta.h"

struct page_map page_map;

bool page_map_cover(size_t pages)
{
    static size_t capacity;
    if (pages > capacity) {
        size_t grown = max_size(align_up(2 * pages, PAGE), 256 * MIB / PAGE);
        uint64_t *dirty = meta_alloc(grown / 8 + grown * sizeof(void *));
        if (!dirty)
            return false;
        struct span **spans = (struct span **)(dirty + grown / 64);
        /* Zeros are skipped, so that a gap in the heap costs no memory here. */
        for (size_t page = 0; page < page_map.pages; page++) {
            if (page_map.spans[page])
                spans[page] = page_map.spans[page];
            if (page % 64 == 0 && page_map.dirty[page / 64])
                dirty[page / 64] = page_map.dirty[page / 64];
        }
        STORE_RELEASE(page_map.dirty, dirty);
        STORE_RELEASE(page_map.spans, spans);
        capacity = grown;
    }
    if (pages > page_map.pages)
        STORE_RELEASE(page_map.pages, pages);
    return true;
}

void page_map_set(size_t first, size_t count, struct span *span)
{
    struct span **entries = page_map.spans + first;
    if (!span) {
        memset(entries, 0, count * sizeof(void *));
        return;
    }
    for (; count >= 4; count -= 4, entries += 4)
        entries[0] = entries[1] = entries[2] = entries[3] = span;
    while (count--)
        *entries++ = span;
}

/* The bits of word `word` that lie in [first, end). */
static uint64_t bits_within(size_t word, size_t first, size_t end)
{
    return low_bits(end - word * 64) & ~low_bits(first > word * 64 ? first - word * 64 : 0);
}

size_t page_map_count_dirty(size_t first, size_t count)
{
    size_t dirty = 0;
    for (size_t word = first / 64; word * 64 < first + count; word++)
        dirty += count_bits(page_map.dirty[word] & bits_within(word, first, first + count));
    return dirty;
}

void page_map_mark(size_t first, size_t count, bool dirty)
{
    for (size_t word = first / 64; word * 64 < first + count; word++) {
        uint64_t bits = bits_within(word, first, first + count);
        STORE(page_map.dirty[word], dirty ? page_map.dirty[word] | bits : page_map.dirty[word] & ~bits);
    }
}

static size_t find(size_t first, size_t end, bool dirty)
{
    const uint64_t *words = LOAD_ACQUIRE(page_map.dirty);
    for (size_t word = first / 64; word * 64 < end; word++) {
        uint64_t bits = (dirty ? LOAD(words[word]) : ~LOAD(words[word])) & bits_within(word, first, end);
        if (bits)
            return word * 64 + (size_t)__builtin_ctzll(bits);
    }
    return end;
}

size_t page_map_next_dirty(size_t *first, size_t end)
{
    *first = find(*first, end, true);
    return find(*first, end, false) - *first;
}
