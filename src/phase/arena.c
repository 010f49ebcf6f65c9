/* The public face of arenas: making them, allocating from them, and going back to a saved point. */
#include "phase/bump.h"
#include "phase/lifetime.h"
#include "phase/ownership.h"
#include "phase/thread.h"

#include <errno.h>
#include <stdio.h>

struct phase *phase_arena(const char *name)
{
    return lifetime_open(name, CALLER());
}

struct phase *phase_arena_in(void *buffer, size_t size)
{
    if (!buffer || size < PHASE_ARENA_OVERHEAD) {
        errno = ENOMEM;
        return NULL;
    }
    struct phase *phase = (struct phase *)align_up((uintptr_t)buffer, MIN_ALIGNMENT);
    struct chunk *chunk = (struct chunk *)align_up((uintptr_t)(phase + 1), MIN_ALIGNMENT);
    *chunk = (struct chunk){.end = (char *)align_down((uintptr_t)buffer + size, MIN_ALIGNMENT)};
    phase_init(phase);
    phase->in_buffer = true;
    phase->chunk = chunk;
    phase->cursor = (struct phase_cursor){(char *)(chunk + 1), chunk->end};
    return phase;
}

/* Stands in when there is no memory for a thread's arena, so that callers need no test of their own. */
static struct phase *exhausted_arena(void)
{
    static __thread alignas(MIN_ALIGNMENT) char buffer[PHASE_ARENA_OVERHEAD];
    struct phase *phase = phase_arena_in(buffer, sizeof buffer);
    phase->cursor.end = phase->chunk->end = phase->cursor.next;
    return phase;
}

static struct phase *thread_arena(struct phase **arena, const char *name, struct caller caller)
{
    if (unlikely(!*arena))
        *arena = lifetime_open(name, caller);
    return *arena ? *arena : exhausted_arena();
}

struct phase *phase_temp(void)
{
    return thread_arena(&locals.temp, "temp", CALLER());
}

struct phase *phase_task(void)
{
    return thread_arena(&locals.task, "task", CALLER());
}

bool phase_reserve(struct phase *phase, size_t bytes)
{
    if (!phase_is_usable(phase, CALLER(), __func__))
        return false;
    /* Slots are larger than the sizes asked for, and each size class leaves part of a span unused. */
    size_t padded = bytes > PTRDIFF_MAX / 2 ? SIZE_MAX : bytes + bytes / 8 + min_size(bytes, 256 * KIB);
    struct phase_heap *blocks = phase->in_buffer ? NULL : phase_heap_of(phase, thread_get());
    phase->reserved = phase->in_buffer ? bytes <= (size_t)(phase->chunk->end - phase->cursor.next)
                                       : blocks && heap_reserve(&blocks->heap, padded);
    thread_refresh();
    if (!phase->reserved)
        errno = ENOMEM;
    return phase->reserved;
}

static void *allocate(struct phase *phase, size_t size, size_t alignment, struct caller caller, const char *call)
{
    if (phase_is_usable(phase, caller, call))
        return bump_allocate(phase, size, alignment, caller);
    errno = ENOMEM;
    return NULL;
}

void *phase_alloc_aligned(struct phase *phase, size_t size, size_t alignment)
{
    if (is_power_of_two(alignment))
        return allocate(phase, size, alignment, CALLER(), "phase_alloc");
    errno = EINVAL;
    return NULL;
}

static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

void *phase_alloc_array(struct phase *phase, size_t count, size_t size)
{
    return allocate(phase, product(count, size), MIN_ALIGNMENT, CALLER(), __func__);
}

void *phase_alloc_zeroed(struct phase *phase, size_t count, size_t size)
{
    void *block = allocate(phase, product(count, size), MIN_ALIGNMENT, CALLER(), __func__);
    return block ? memset(block, 0, count * size) : NULL;
}

static char *copy_text(struct phase *phase, const char *text, size_t length, struct caller caller, const char *call)
{
    char *copy = allocate(phase, length + 1, MIN_ALIGNMENT, caller, call);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

char *phase_strdup(struct phase *phase, const char *text)
{
    return copy_text(phase, text, strlen(text), CALLER(), __func__);
}

char *phase_strndup(struct phase *phase, const char *text, size_t most)
{
    return copy_text(phase, text, strnlen(text, most), CALLER(), __func__);
}

/* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): it loses track of a copied list */
static __attribute__((format(printf, 2, 0))) char *format_text(struct phase *phase, const char *format,
                                                               va_list arguments, struct caller caller)
{
    char usual[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(usual, sizeof usual, format, arguments);
    char *text = length < 0 ? NULL : allocate(phase, (size_t)length + 1, MIN_ALIGNMENT, caller, "phase_format");
    if (text && (size_t)length < sizeof usual)
        memcpy(text, usual, (size_t)length + 1);
    else if (text)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}
/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

char *phase_vformat(struct phase *phase, const char *format, va_list arguments)
{
    return format_text(phase, format, arguments, CALLER());
}

char *phase_format(struct phase *phase, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(phase, format, arguments, CALLER());
    va_end(arguments);
    return text;
}

struct phase_point phase_save(struct phase *phase)
{
    if (!phase_is_usable(phase, CALLER(), __func__))
        return (struct phase_point){0};
    phase->saved = bump_position(phase);
    return (struct phase_point){phase, phase->saved, phase->meter.bumped, phase->resets};
}

void phase_rewind(struct phase_point point)
{
    struct phase *phase = point.phase;
    /* A reset has already released all that the point stood for, and what came after it is not the point's. */
    if (!phase_is_usable(phase, CALLER(), __func__) || point.resets != phase->resets)
        return;
    if (point.position > bump_position(phase)) {
        phase_misuse(phase, CALLER(), __func__, "has already been rewound past that point");
        return;
    }
    bump_run_cleanups(phase, point.position);
    bump_rewind(phase, point.position, point.charged, CALLER());
}
