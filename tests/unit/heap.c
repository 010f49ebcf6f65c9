/* The heap on its own: size classes, the page heap, and spans that other threads empty. */
#include "unit.h"

#include "../stress/verify.h"
#include "heap/bulk.h"
#include "heap/large.h"
#include "heap/orphans.h"
#include "heap_base.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

static void *take(struct heap *heap, size_t size)
{
    struct block block;
    bool taken = size <= SLOT_MAX ? heap_take(heap, class_of(size), &block)
                                  : large_take(heap, &(struct large_request){.size = size}, &block);
    if (!taken || !block.span)
        abort();
    return block_tag(block, size, 0);
}

static struct block live_block(const void *pointer)
{
    struct block block;
    if (!block_find_live(pointer, &block))
        abort();
    return block;
}

static void give(struct heap *self, void *pointer)
{
    heap_free(self, live_block(pointer));
}

static void expect_empty_heap(void)
{
    assert_true(verify_heaps());
    assert_int_equal(pages_totals().used, 0);
}

static void each_size_has_the_smallest_class_that_fits(void **state)
{
    (void)state;
    for (size_t size = 1; size <= SLOT_MAX; size++) {
        unsigned size_class = class_of(size);
        assert_true(class_size(size_class) >= size && class_size(size_class) % MIN_ALIGNMENT == 0);
        assert_true(!size_class || class_size(size_class - 1) < size + (size > SMALL_MAX ? MEDIUM_GAP : 0));
        for (size_t alignment = MIN_ALIGNMENT; alignment <= 2 * PAGE; alignment *= 4) {
            unsigned aligned = aligned_class_of(size, alignment);
            assert_true(aligned == CLASSES || (class_size(aligned) >= size && class_size(aligned) % alignment == 0));
        }
    }
}

static void any_address_in_a_block_finds_it_and_its_size(void **state)
{
    (void)state;
    struct heap *heap = heap_new();
    for (size_t size = 1; size < 40 * MIB; size += 1 + size / 16) {
        char *start = take(heap, size);
        struct block first = live_block(start), last;
        assert_true(block_find(start + size - 1, &last) && block_start(last) == start);
        assert_int_equal(block_size(first), size);
        assert_false(block_find_live(start + 1, &last));
        heap_free(heap, first);
        assert_false(block_find_live(start, &first));
    }
    heap_retire(heap);
    expect_empty_heap();
}

static void pages_split_merge_resize_and_come_back_zeroed(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    struct span *spans[64] = {0};
    for (int step = 0; step < 2000; step++) {
        size_t number = unit_random(&seed, COUNT_OF(spans)), pages = 1 + unit_random(&seed, step % 16 ? 20 : 1000);
        struct span *span = spans[number];
        if (!span) {
            size_t alignment = PAGE << unit_random(&seed, 6);
            span = spans[number] = pages_take(&(struct page_request){.pages = pages, .alignment = alignment});
            pages_zero(span);
            assert_true((uintptr_t)span->base % alignment == 0 && !span->base[0] && !span->base[pages * PAGE - 1]);
        } else if (span->base[0] != (char)(number + 1) || span->base[span->pages * PAGE - 1] != span->base[0]) {
            fail_msg("a span was overwritten at step %d", step);
        } else if (step % 3 || pages == span->pages || !pages_resize(span, pages)) {
            pages_give(span);
            span = spans[number] = NULL;
        }
        for (size_t page = 0; span && page < span->pages; page++)
            span->base[page * PAGE] = span->base[(page + 1) * PAGE - 1] = (char)(number + 1);
        if (step % 300 == 0)
            pages_trim();
        if (step % 50 == 0)
            assert_true(pages_verify());
    }
    for (size_t number = 0; number < COUNT_OF(spans); number++)
        if (spans[number])
            pages_give(spans[number]);
    expect_empty_heap();
}

enum { TRADERS = 3, TRADES = 30000 };
static size_t *mailboxes[256];

/* Each block holds its own size, and is freed by whichever thread finds it. */
static void *trade(void *argument)
{
    uint64_t seed = (uintptr_t)argument;
    struct heap *heap = orphans_adopt_heap();
    for (int i = 0; i < TRADES; i++) {
        size_t size = 8 + unit_random(&seed, i % 50 ? 100 : 50000), *mine = take(heap, size);
        *mine = size;
        size_t *theirs = EXCHANGE(mailboxes[unit_random(&seed, COUNT_OF(mailboxes))], mine);
        if (theirs && block_size(live_block(theirs)) != *theirs)
            abort();
        if (theirs)
            give(heap, theirs);
    }
    orphans_add(heap);
    return NULL;
}

static void threads_free_one_anothers_blocks_and_inherit_heaps(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int generation = 0; generation < 3; generation++) {
        pthread_t threads[TRADERS];
        for (size_t i = 0; i < TRADERS; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, trade, (void *)unit_random(&seed, UINT64_MAX)), 0);
        for (size_t i = 0; i < TRADERS; i++)
            pthread_join(threads[i], NULL);
        assert_true(verify_heaps());
    }
    for (size_t i = 0; i < COUNT_OF(mailboxes); i++)
        give(NULL, mailboxes[i]);
    expect_empty_heap();
}

static void *blocks[20000];
static size_t freed;

static void *free_all(void *unused)
{
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        give(NULL, blocks[i]);
        STORE(freed, freed + 1);
    }
    return unused;
}

static void spans_pass_to_an_heir_while_another_thread_empties_them(void **state)
{
    (void)state;
    struct heap *heap = heap_new(), *heir = heap_new();
    heap->phase = heap;
    for (int round = 0; round < 5; round++) {
        pthread_t thread;
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            blocks[i] = take(heap, i % 1000 ? 16 + i % 300 : 100000);
        assert_int_equal(pthread_create(&thread, NULL, free_all, NULL), 0);
        while (LOAD(freed) < round * COUNT_OF(blocks) + 1000)
            sched_yield();
        bulk_bequeath(heap, heir, heir);
        assert_false(bulk_has_blocks(heap));
        pthread_join(thread, NULL);
        heap_retire(heap);
        expect_empty_heap();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_size_has_the_smallest_class_that_fits),
        cmocka_unit_test(any_address_in_a_block_finds_it_and_its_size),
        cmocka_unit_test(pages_split_merge_resize_and_come_back_zeroed),
        cmocka_unit_test(threads_free_one_anothers_blocks_and_inherit_heaps),
        cmocka_unit_test(spans_pass_to_an_heir_while_another_thread_empties_them),
    };
    pages_start(unit_heap_base());
    return cmocka_run_group_tests(tests, NULL, NULL);
}
