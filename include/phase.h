/* phase.h - named lifetimes and explicit allocators.
 *
 * A phase is a lifetime with a name: a request, a frame, a parse. While one is current on a thread, that thread's
 * malloc draws from it. An arena is a phase that malloc is not drawing from.
 *
 * A program that uses only phase_begin, phase_end, phase_mark and PHASE_SCOPE needs no -lphase, and runs unchanged when
 * the library is absent. Everything else needs -lphase.
 *
 * One thread at a time may use a phase, a pool or a cache. free and realloc work from any thread.
 * What can fail returns NULL or false, with errno set to ENOMEM. */
#ifndef PHASE_H
#define PHASE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PHASE_API __attribute__((visibility("default")))
#define PHASE_INLINE static __inline__ __attribute__((unused))
#define PHASE_ALLOCATES __attribute__((malloc, warn_unused_result))

struct phase;

/* ---- Marking lifetimes. None of these frees a block of malloc's. ---- */

/* This thread's malloc now draws from a new phase, inside the current one. The name is copied. */
PHASE_API struct phase *phase_begin(const char *name);
/* Blocks of malloc's that are still live stay valid, and pass to the enclosing phase. Phases inside it end first. */
PHASE_API void phase_end(struct phase *phase);
/* Starts the next process-wide phase. Cheap enough for every frame. */
PHASE_API void phase_mark(const char *name);
/* Ends the process-wide phase and writes a live report. Returns how many leaks it lists, or -1 if it could not check.
 */
PHASE_API long phase_report(void);

/* ---- Releasing in bulk. Nothing may keep a pointer into the phase: see "What may not be discarded". ---- */

/* Ends the phase and releases every block of it. */
PHASE_API void phase_discard(struct phase *phase);
/* The same, but the phase stays open. */
PHASE_API void phase_reset(struct phase *phase);
/* Lets one block of malloc's outlive the next discard, and pass to the enclosing phase. False if that cannot be done:
 * the memory is phase_alloc's, or lies in a caller's buffer. */
PHASE_API bool phase_keep(void *block);

/* ---- Choosing where malloc draws from. ---- */

/* NULL outside every phase. */
PHASE_API struct phase *phase_current(void);
/* Makes an outer phase of this thread current, or with NULL none. Returns the one to switch back to. */
PHASE_API struct phase *phase_switch(struct phase *phase);
/* Takes a phase, and those inside it, off this thread. It stays open, and no phase encloses it any more. */
PHASE_API void phase_leave(struct phase *phase);
/* Puts an arena, or a phase that was left, on this thread: malloc now draws from it. Returns its argument. */
PHASE_API struct phase *phase_enter(struct phase *phase);

/* ---- Settings of one phase. The last three cover the phases inside it too. ---- */

/* Makes `bytes` resident now, so that the phase's next allocations need nothing from the kernel. */
PHASE_API bool phase_reserve(struct phase *phase, size_t bytes);
/* Runs cleanup(argument) when the phase ends, is reset, or is rewound past this point; the newest runs first. */
PHASE_API bool phase_defer(struct phase *phase, void (*cleanup)(void *), void *argument);
/* An allocation that would take the phase past `bytes` held at once fails. SIZE_MAX lifts the budget. */
PHASE_API void phase_budget(struct phase *phase, size_t bytes);
/* While on, each stack that allocates from the heap is reported, once. The allocation still succeeds. */
PHASE_API void phase_forbid(struct phase *phase, bool on);

struct phase_summary {
    size_t allocated_blocks, allocated_bytes; /* since phase_measure */
    size_t peak_bytes;
    size_t survivor_blocks, survivor_bytes; /* set when the phase ends */
};

/* Keeps `summary` up to date until the phase ends. */
PHASE_API void phase_measure(struct phase *phase, struct phase_summary *summary);

/* ---- Arenas. Their memory is not for free(); phase_end, phase_discard and phase_reset all release it. ---- */

/* An arena that grows. */
PHASE_API struct phase *phase_arena(const char *name);
/* An arena inside the caller's buffer, of which it keeps PHASE_ARENA_OVERHEAD bytes. It never touches the heap. */
PHASE_API struct phase *phase_arena_in(void *buffer, size_t size);
#define PHASE_ARENA_OVERHEAD 256

/* This thread's scratch arena. Use PHASE_SCOPE_TEMP, or call phase_reset on it once a frame. */
PHASE_API struct phase *phase_temp(void);
/* An arena that is discarded when this thread ends. */
PHASE_API struct phase *phase_task(void);

/* `alignment` is a power of two; otherwise errno is EINVAL. */
PHASE_API void *phase_alloc_aligned(struct phase *phase, size_t size, size_t alignment) PHASE_ALLOCATES;
/* Both check `count * size` for overflow. */
PHASE_API void *phase_alloc_array(struct phase *phase, size_t count, size_t size) PHASE_ALLOCATES;
PHASE_API void *phase_alloc_zeroed(struct phase *phase, size_t count, size_t size) PHASE_ALLOCATES;
PHASE_API char *phase_strdup(struct phase *phase, const char *text) PHASE_ALLOCATES;
PHASE_API char *phase_strndup(struct phase *phase, const char *text, size_t most) PHASE_ALLOCATES;
PHASE_API char *phase_format(struct phase *phase, const char *format, ...) __attribute__((format(printf, 2, 3)));
PHASE_API char *phase_vformat(struct phase *phase, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Private: how every phase starts. Both are multiples of 16. */
struct phase_cursor {
    char *next, *end;
};

/* 16-aligned. */
PHASE_INLINE void *phase_alloc(struct phase *phase, size_t size)
{
    struct phase_cursor *cursor = (struct phase_cursor *)(void *)phase;
    char *start = cursor->next;
    size_t last = (size - 1) | 15; /* the offset of its last byte; size 0 never fits */
    if (__builtin_expect(last >= (size_t)(cursor->end - start), 0))
        return phase_alloc_aligned(phase, size, 16);
    cursor->next = start + last + 1;
    __builtin_prefetch((const void *)((size_t)start + 512), 1); /* the blocks to come */
    return start;
}

/* A place in an arena. Only `phase` is public. */
struct phase_point {
    struct phase *phase;
    size_t position, charged, resets;
};

PHASE_API struct phase_point phase_save(struct phase *phase);
/* Releases what phase_alloc and its kin have given since the point. Later points become invalid. */
PHASE_API void phase_rewind(struct phase_point point);

/* ---- Scopes. Each acts on every way out of its block but longjmp; in C, exceptions need -fexceptions. ---- */

/* These two declare `struct phase *const variable`. */
#define PHASE_SCOPE(variable, name) PHASE_GUARD_(variable, phase_scope_end_) = phase_begin(name)
#define PHASE_SCOPE_DISCARD(variable, name) PHASE_GUARD_(variable, phase_scope_discard_) = phase_begin_discarding_(name)
/* Sends malloc to an arena. */
#define PHASE_SCOPE_ENTER(arena) \
    PHASE_GUARD_(PHASE_JOIN_(phase_scope_, __LINE__), phase_scope_leave_) = phase_enter(arena)
/* Declares `variable` as the scratch arena, and rewinds that on the way out. */
#define PHASE_SCOPE_TEMP(variable)                                                                                 \
    struct phase_point variable##_start_ __attribute__((cleanup(phase_scope_rewind_))) = phase_save(phase_temp()); \
    struct phase *const variable = variable##_start_.phase

/* ---- Pools of objects of one size. ---- */

struct phase_pool;

/* `capacity` 0 grows as needed; otherwise all the memory is taken now. `alignment` 0 means 16. */
PHASE_API struct phase_pool *phase_pool_new(size_t size, size_t alignment, size_t capacity);
/* Takes every object back at once. */
PHASE_API void phase_pool_reset(struct phase_pool *pool);
PHASE_API void phase_pool_delete(struct phase_pool *pool);

/* Private: how every pool starts. */
struct phase_pool_shelf {
    void **top, **bottom, **limit;
};

PHASE_API void *phase_pool_get_slowly_(struct phase_pool *pool);
PHASE_API void phase_pool_put_slowly_(struct phase_pool *pool, void *object);

PHASE_INLINE void *phase_pool_get(struct phase_pool *pool)
{
    struct phase_pool_shelf *shelf = (struct phase_pool_shelf *)(void *)pool;
    return __builtin_expect(shelf->top == shelf->bottom, 0) ? phase_pool_get_slowly_(pool) : *--shelf->top;
}

/* `object` is not NULL. */
PHASE_INLINE void phase_pool_put(struct phase_pool *pool, void *object)
{
    struct phase_pool_shelf *shelf = (struct phase_pool_shelf *)(void *)pool;
    if (__builtin_expect(shelf->top == shelf->limit, 0))
        phase_pool_put_slowly_(pool, object);
    else
        *shelf->top++ = object;
}

/* ---- An allocator as a value, for code that takes one as a parameter. ---- */

struct phase_allocator {
    /* Allocates when `block` is NULL, releases when `new_size` is 0, and otherwise resizes, keeping the contents.
     * On failure it returns NULL and leaves `block` alone. */
    void *(*resize)(void *context, void *block, size_t old_size, size_t new_size, size_t alignment);
    void *context;
};

/* A block is given back with the size and alignment that it was asked for. Size 0 is served as size 1. */
PHASE_INLINE void *phase_allocate(struct phase_allocator from, size_t size, size_t alignment)
{
    return from.resize(from.context, NULL, 0, size ? size : 1, alignment);
}

PHASE_INLINE void *phase_resize(struct phase_allocator from, void *block, size_t size, size_t new_size,
                                size_t alignment)
{
    return from.resize(from.context, block, !block ? 0 : size ? size : 1, new_size ? new_size : 1, alignment);
}

PHASE_INLINE void phase_release(struct phase_allocator from, void *block, size_t size, size_t alignment)
{
    if (block)
        from.resize(from.context, block, size ? size : 1, 0, alignment);
}

/* malloc, outside every phase. */
PHASE_API struct phase_allocator phase_heap_allocator(void);
/* Whole pages, straight from the kernel. */
PHASE_API struct phase_allocator phase_page_allocator(void);
/* Releasing or resizing the newest block reuses its memory. */
PHASE_API struct phase_allocator phase_arena_allocator(struct phase *phase);
/* Fails for anything larger, or more aligned, than the pool's objects. */
PHASE_API struct phase_allocator phase_pool_allocator(struct phase_pool *pool);

/* The wrappers keep their state in a struct of the caller's: set the first fields, and zero the rest. */

struct phase_tracker {
    struct phase_allocator inner;
    size_t live_blocks, live_bytes, peak_bytes, allocations, failures;
};

PHASE_API struct phase_allocator phase_tracking_allocator(struct phase_tracker *tracker);

struct phase_failer {
    struct phase_allocator inner;
    size_t successes; /* how many more allocations, or resizes that grow, succeed; all after them fail */
    size_t failures;
};

PHASE_API struct phase_allocator phase_failing_allocator(struct phase_failer *failer);

/* Keeps up to `capacity` released objects of one size and alignment for reuse. Other requests pass through. */
struct phase_cache {
    struct phase_allocator inner;
    size_t size, alignment, capacity;
    size_t count;
    void *first; /* private */
};

PHASE_API struct phase_allocator phase_caching_allocator(struct phase_cache *cache);
/* Gives the kept objects back to `inner`. */
PHASE_API void phase_cache_drain(struct phase_cache *cache);

/* ---- Private. ---- */

PHASE_API struct phase *phase_begin_discarding_(const char *name);
PHASE_API void phase_note_exception_maker_(void (*maker)(void));

#ifndef PHASE_INSIDE_LIBRARY
/* Through the GOT, so that a preloaded library is found even by an executable that is not position-independent. */
#define PHASE_OPTIONAL_(function)                                                                          \
    __extension__({                                                                                        \
        __typeof__(&(function)) phase_found_;                                                              \
        __asm__(".weak " #function "\n\tmov{q " #function "@GOTPCREL(%%rip), %0| %0, QWORD PTR " #function \
                "@GOTPCREL[rip]}"                                                                          \
                : "=r"(phase_found_));                                                                     \
        phase_found_;                                                                                      \
    })

#define PHASE_FORWARD_ static __inline__ __attribute__((unused, always_inline, artificial))

PHASE_FORWARD_ struct phase *phase_begin_if_present_(const char *name)
{
    struct phase *(*begin)(const char *) = PHASE_OPTIONAL_(phase_begin);
    return begin ? begin(name) : NULL;
}

PHASE_FORWARD_ void phase_end_if_present_(struct phase *phase)
{
    void (*end)(struct phase *) = PHASE_OPTIONAL_(phase_end);
    if (end)
        end(phase);
}

PHASE_FORWARD_ void phase_mark_if_present_(const char *name)
{
    void (*mark)(const char *) = PHASE_OPTIONAL_(phase_mark);
    if (mark)
        mark(name);
}

#define phase_begin(name) phase_begin_if_present_(name)
#define phase_end(phase) phase_end_if_present_(phase)
#define phase_mark(name) phase_mark_if_present_(name)

#ifdef __cpp_exceptions
void phase_make_exception_(void) __asm__("__cxa_allocate_exception");
void phase_make_rethrown_exception_(void) __asm__("__cxa_allocate_dependent_exception");

/* Exceptions must never join a phase. A C++ runtime that is linked statically cannot be known by its library. */
static __attribute__((constructor)) void phase_introduce_runtime_(void)
{
    void (*note)(void (*)(void)) = PHASE_OPTIONAL_(phase_note_exception_maker_);
    if (note) {
        note(phase_make_exception_);
        note(phase_make_rethrown_exception_);
    }
}
#endif
#endif

#define PHASE_GUARD_(variable, action) struct phase *const variable __attribute__((cleanup(action), unused))
#define PHASE_JOIN_(a, b) PHASE_PASTE_(a, b)
#define PHASE_PASTE_(a, b) a##b

PHASE_INLINE void phase_scope_end_(struct phase *const *phase)
{
    phase_end(*phase);
}

PHASE_INLINE void phase_scope_discard_(struct phase *const *phase)
{
    phase_discard(*phase);
}

PHASE_INLINE void phase_scope_leave_(struct phase *const *phase)
{
    phase_leave(*phase);
}

PHASE_INLINE void phase_scope_rewind_(const struct phase_point *point)
{
    phase_rewind(*point);
}

#ifdef __cplusplus
}
#endif

#endif
