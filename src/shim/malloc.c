/* malloc and its family, with glibc's behaviour at every edge. */
#include "check/canary.h"
#include "check/fault.h"
#include "phase/bump.h"
#include "phase/thread.h"
#include "shim/fast.h"
#include "shim/libc_heap.h"
#include "shim/start.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>

static NOINLINE uint32_t origin_slowly(struct caller caller)
{
    if (unlikely(!heap_started))
        start_heap();
    if (unlikely(thread_mode.own))
        return 0;
    thread_get(); /* first, so that this call's site is remembered */
    return needs_no_stack(caller.slot) ? capture_context() : capture_search(caller, CAPTURE_ALLOCATION);
}

INLINE uint32_t origin_of(struct caller caller)
{
    uint32_t origin;
    if (needs_no_stack(caller.slot))
        return capture_context();
    return capture_guess(caller.slot, CAPTURE_ALLOCATION, &origin) ? origin : origin_slowly(caller);
}

static NOINLINE void *allocate_by_route(size_t size, unsigned how, struct caller caller, uint32_t origin,
                                        size_t alignment)
{
    for (;;) {
        struct order order = {.size = size,
                              .alignment = alignment,
                              .origin = origin,
                              .form = how & (AS_NEW | AS_NEW_ARRAY),
                              .zero = how & AS_ZEROED,
                              .caller = caller};
        void *start = route_allocate(&order);
        if (likely(start) || !(how & AS_THROWING))
            return start ? start : failure(ENOMEM);
        new_handle_failure();
    }
}

/* Inside a phase. A bin's first span is the route's to give, since its blocks may be better placed apart. */
INLINE bool joins_as_usual(const struct bin *bin, struct caller caller, uint32_t origin)
{
    return bin->current &&
           (needs_no_stack(caller.slot) || (origin && LOAD(origin_at(origin)->placement) == PLACE_INSIDE));
}

static NOINLINE void *allocate_slowly(size_t size, unsigned how, struct caller caller, uint32_t origin,
                                      size_t alignment)
{
    /* A block from new gets a label under debug, which is the route's to give. */
    bool canaries = thread_mode.canary_heap && !(how & (AS_NEW | AS_NEW_ARRAY)) && size <= SLOT_MAX;
    struct heap *heap = canaries ? thread_mode.canary_heap : thread_mode.heap;
    unsigned size_class = aligned_class_of(size + (canaries ? CANARY_ROOM : 0), alignment);
    struct block block;
    /* Most often the bin only needs its next claim, or the size is a medium one. */
    if (likely(heap != &heap_none && size_class < CLASSES) &&
        (!thread_mode.in_phase || joins_as_usual(&heap->bins[size_class], caller, origin)) &&
        likely(heap_take(heap, size_class, &block))) {
        if (canaries)
            canary_write(block, size);
        void *start = block_tag(block, size, origin);
        KEEP_VISIBLE(size); /* or the compiler zeroes with a slow string instruction */
        return how & AS_ZEROED ? memset(start, 0, size) : start;
    }
    return allocate_by_route(size, how, caller, origin, alignment);
}

NOINLINE void *allocate_aligned(size_t size, unsigned how, struct caller caller, size_t alignment)
{
    return allocate_slowly(size, how, caller, origin_of(caller), max_size(alignment, MIN_ALIGNMENT));
}

NOINLINE void *allocate_from_origin(size_t size, unsigned how, uint32_t origin)
{
    return allocate_slowly(size, how, CALLER(), origin, MIN_ALIGNMENT);
}

static NOINLINE void *allocate_untraced(size_t size, unsigned how)
{
    uint32_t origin = origin_slowly(CALLER());
    return origin ? allocate_traced(size, how, origin) : allocate_from_origin(size, how, origin);
}

NOINLINE void *allocate_from_site(size_t size, unsigned how, struct site *home)
{
    uint32_t origin;
    return capture_guess_by_tail(home, CALLER(), CAPTURE_ALLOCATION, &origin) ? allocate_traced(size, how, origin)
                                                                              : allocate_untraced(size, how);
}

NOINLINE void *allocate_from_hash(size_t size, unsigned how, struct site *site, uint64_t hash)
{
    uint32_t origin;
    return capture_look_up(site, hash, &origin) ? allocate_traced(size, how, origin) : allocate_untraced(size, how);
}

EXPORT void *malloc(size_t size)
{
    return ALLOCATE(size, AS_MALLOC);
}

EXPORT void *calloc(size_t count, size_t size)
{
    size_t bytes;
    if (unlikely(__builtin_mul_overflow(count, size, &bytes)))
        return failure(ENOMEM);
    return ALLOCATE(bytes, AS_ZEROED);
}

/* What a pointer is, when it is not a live block of the heap. */
enum stranger { IN_BUFFER, IN_LIBC_HEAP, BAD };

static COLD enum stranger identify(void *pointer, struct buffer_block *found)
{
    if (bump_find(pointer, found))
        return found->freed ? BAD : IN_BUFFER;
    *found = (struct buffer_block){0};
    return libc_heap_owns(pointer) ? IN_LIBC_HEAP : BAD;
}

static COLD void report_bad_free(void *pointer, struct buffer_block found, struct caller caller)
{
    if (!heap_started)
        start_heap();
    if (!found.freed) {
        fault_bad_free(pointer, caller);
        return;
    }
    struct fault fault = {.event = REPORT_DOUBLE_FREE, .address = pointer, .block.size = found.size, .caller = caller};
    fault_report(&fault, "the block, in an arena over the program's buffer, has already been freed");
    fault_stop();
}

static COLD void free_stranger(void *pointer, struct caller caller)
{
    struct buffer_block found;
    enum stranger stranger = identify(pointer, &found);
    if (stranger == IN_BUFFER)
        bump_free(pointer, found);
    else if (stranger == IN_LIBC_HEAP)
        libc_heap_free(pointer);
    else
        report_bad_free(pointer, found, caller);
}

INLINE void free_any(void *pointer, unsigned form, struct caller caller)
{
    struct block block;
    if (unlikely(!block_find_live(pointer, &block))) {
        free_stranger(pointer, caller);
        return;
    }
    uint32_t freed = 0;
    if (check_settings.stacks && !thread_mode.own) {
        __builtin_prefetch(tag_origin(block.state));
        freed = capture(caller, CAPTURE_FREE);
    }
    const struct heap *heap = LOAD(block.span->heap);
    /* Most often it is another thread's ordinary block. */
    if (likely(heap && !LOAD(heap->phase) && thread_mode.heap != &heap_none && !block.span->own &&
               slot_is_plain(LOAD(*block.state)))) {
        if (check_settings.stacks)
            history_write(pointer, block_origin(block), freed, block_size(block));
        heap_free(locals.heap, block);
    } else {
        /* With a replacement about, a block from malloc may rightly come to our delete. */
        route_free(block, freed, form && !new_is_all_ours() ? FORM_UNKNOWN : (uint8_t)form, caller);
    }
    KEEP_VISIBLE(pointer);
}

NOINLINE void free_slowly(void *pointer, unsigned form)
{
    free_any(pointer, form, CALLER());
}

static NOINLINE void free_untraced(char *start, struct block block)
{
    free_traced(start, block, capture_search(CALLER(), CAPTURE_FREE));
}

NOINLINE void free_from_site(char *start, struct block block, struct site *home)
{
    uint32_t freed;
    if (capture_guess_by_tail(home, CALLER(), CAPTURE_FREE, &freed))
        free_traced(start, block, freed);
    else
        free_untraced(start, block);
}

NOINLINE void free_from_hash(char *start, struct block block, struct site *site, uint64_t hash)
{
    uint32_t freed;
    if (capture_look_up(site, hash, &freed))
        free_traced(start, block, freed);
    else
        free_untraced(start, block);
}

EXPORT void free(void *pointer)
{
    DEALLOCATE(pointer, AS_MALLOC);
}

static COLD void *resize_stranger(void *pointer, size_t size, struct caller caller)
{
    struct buffer_block found;
    enum stranger stranger = identify(pointer, &found);
    if (stranger == BAD)
        report_bad_free(pointer, found, caller);
    void *resized = stranger == IN_BUFFER      ? bump_realloc(pointer, found, size, caller)
                    : stranger == IN_LIBC_HEAP ? libc_heap_realloc(pointer, size)
                                               : NULL;
    return resized ? resized : failure(ENOMEM);
}

/* For a block in the thread's current heap, when it stays where it is or moves to a small slot. */
INLINE void *resize_locally(char *start, struct block block, size_t size, uint32_t origin)
{
    size_t old_size = block_size(block);
    void *moved;
    if (slot_suits(block.span, size)) {
        block_tag(block, size, origin);
        return start;
    }
    if (route_is_creeping(old_size, size) || !take_small(size, AS_MALLOC, origin, origin, &moved))
        return NULL;
    size_t kept = min_size(old_size, size);
    KEEP_VISIBLE(kept); /* knowing that it is small, the compiler would copy with a slow string instruction */
    memcpy(moved, start, kept);
    if (check_settings.stacks)
        free_traced(start, block, origin);
    else
        heap_put(thread_mode.heap, block, start);
    return moved;
}

static NOINLINE void *resize_slowly(void *pointer, size_t size, struct caller caller, uint32_t origin)
{
    struct block block;
    if (unlikely(!block_find_live(pointer, &block)))
        return resize_stranger(pointer, size, caller);
    struct order order = {.size = size, .alignment = MIN_ALIGNMENT, .origin = origin, .caller = caller};
    void *resized = route_resize(block, &order);
    KEEP_VISIBLE(pointer);
    return resized ? resized : failure(ENOMEM);
}

static NOINLINE void *resize(void *pointer, size_t size)
{
    struct block block;
    void *resized = NULL;
    uint32_t origin = origin_of(CALLER());
    if (likely(slot_is_plain(find_local(pointer, &block)) && !LOAD(route_has_sticky_labels)))
        resized = resize_locally(pointer, block, size, origin);
    return likely(resized) ? resized : resize_slowly(pointer, size, CALLER(), origin);
}

static NOINLINE void *free_to_null(void *pointer)
{
    free_any(pointer, AS_MALLOC, CALLER());
    return NULL;
}

EXPORT void *realloc(void *pointer, size_t size)
{
    if (pointer)
        return size ? resize(pointer, size) : free_to_null(pointer);
    return ALLOCATE(size, AS_MALLOC);
}

static void *allocate_rounding_alignment(size_t size, size_t alignment, struct caller caller)
{
    if (alignment > SIZE_MAX / 2 + 1)
        return failure(EINVAL);
    return allocate_aligned(size, AS_MALLOC, caller, (size_t)1 << ceil_log2(alignment));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return allocate_rounding_alignment(size, alignment, CALLER());
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    /* glibc rounded a bad alignment up until 2.38. */
    if (!is_power_of_two(alignment) && strverscmp(gnu_get_libc_version(), "2.38") >= 0)
        return failure(EINVAL);
    return allocate_rounding_alignment(size, alignment, CALLER());
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *block = allocate_aligned(size, AS_MALLOC, CALLER(), alignment);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

EXPORT void *valloc(size_t size)
{
    return allocate_aligned(size, AS_MALLOC, CALLER(), PAGE);
}

EXPORT void *pvalloc(size_t size)
{
    return allocate_aligned(size > PTRDIFF_MAX ? size : align_up(size, PAGE), AS_MALLOC, CALLER(), PAGE);
}

/* The size that was asked for: bytes past it are not scanned for pointers, and may be a canary. */
EXPORT size_t malloc_usable_size(void *pointer)
{
    struct block block;
    struct buffer_block found;
    if (!pointer)
        return 0;
    if (likely(block_find_live(pointer, &block)))
        return block_size(block);
    enum stranger stranger = identify(pointer, &found);
    return stranger == IN_BUFFER ? found.size : stranger == IN_LIBC_HEAP ? libc_heap_usable_size(pointer) : 0;
}

/* Other names for the same functions. Sizes given to free are not trusted, so the extra arguments are ignored. */
#define ALIAS(name, of) __asm__(".globl " #name "; .type " #name ", @function; .set " #name ", " #of)
ALIAS(cfree, free);
ALIAS(free_sized, free);
ALIAS(free_aligned_sized, free);
ALIAS(__libc_malloc, malloc);
ALIAS(__libc_calloc, calloc);
ALIAS(__libc_realloc, realloc);
ALIAS(__libc_free, free);
ALIAS(__libc_memalign, memalign);
ALIAS(__libc_valloc, valloc);
ALIAS(__libc_pvalloc, pvalloc);
