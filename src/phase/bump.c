#include "phase/bump.h"

#include "check/canary.h"
#include "check/settings.h"
#include "os/sys.h"
#include "phase/meter.h"
#include "phase/route.h"
#include "phase/thread.h"

#include <errno.h>

#define CHUNK_MIN (2 * KIB)
#define CHUNK_MAX (1 * MIB)
#define SPARE_MAX (16 * MIB)

static char *start_of(const struct chunk *chunk)
{
    return (char *)(chunk + 1);
}

static size_t capacity_of(const struct chunk *chunk)
{
    return (size_t)(chunk->end - start_of(chunk));
}

static void set_cursor(struct phase *phase, char *next)
{
    phase->cursor.next = next;
    phase->cursor.end = phase->meter.on || !phase->chunk ? next : phase->chunk->end;
}

size_t bump_position(const struct phase *phase)
{
    return phase->chunk ? phase->chunk->position + (size_t)(phase->cursor.next - start_of(phase->chunk)) : 0;
}

void bump_shut(struct phase *phase)
{
    set_cursor(phase, phase->cursor.next);
}

static struct chunk *take_spare(struct phase *phase, size_t capacity)
{
    for (struct chunk **link = &phase->spare, *chunk; (chunk = *link); link = &chunk->older) {
        if (capacity_of(chunk) >= capacity) {
            *link = chunk->older;
            return chunk;
        }
    }
    return NULL;
}

static struct chunk *new_chunk(struct phase *phase, size_t capacity, struct caller caller)
{
    size_t needed = capacity + sizeof(struct chunk);
    size_t usual =
        phase->chunk ? min_size(4 * (capacity_of(phase->chunk) + sizeof(struct chunk)), CHUNK_MAX) : CHUNK_MIN;
    const struct span *reserve = phase->blocks ? phase->blocks->heap.reserve : NULL;
    struct order order = {
        .size = max_size(needed, usual), .alignment = MIN_ALIGNMENT, .origin = phase->origin, .caller = caller};
    if (reserve && reserve->pages * PAGE >= needed)
        order.size = min_size(align_up(order.size, PAGE), reserve->pages * PAGE);
    else
        route_check_forbidden(phase, &order); /* the route checks only the current phase */
    struct chunk *chunk = route_allocate_outside(&order, phase->blocks);
    if (chunk)
        chunk->end = (char *)chunk + order.size;
    return chunk;
}

static bool add_chunk(struct phase *phase, size_t capacity, struct caller caller)
{
    struct chunk *chunk = take_spare(phase, capacity), *current = phase->chunk;
    if (!chunk && (phase->in_buffer || !(chunk = new_chunk(phase, capacity, caller))))
        return false;
    chunk->older = current;
    /* One more, so that the end of a chunk and the start of the next are different places. */
    chunk->position = current ? current->position + capacity_of(current) + 1 : 0;
    phase->chunk = chunk;
    set_cursor(phase, start_of(chunk));
    return true;
}

/* Leaves `lead` bytes before the block. */
static char *take(struct phase *phase, size_t size, size_t alignment, size_t lead, struct caller caller)
{
    if (size > PTRDIFF_MAX / 2 || alignment > PTRDIFF_MAX / 2)
        return NULL;
    size = align_up(max_size(size, 1), MIN_ALIGNMENT);
    for (;;) {
        uintptr_t start = align_up((uintptr_t)phase->cursor.next + lead, alignment);
        if (phase->chunk && start + size <= (uintptr_t)phase->chunk->end) {
            set_cursor(phase, (char *)start + size);
            return (char *)start;
        }
        if (!add_chunk(phase, lead + size + alignment - MIN_ALIGNMENT, caller))
            return NULL;
    }
}

static char *take_metered(struct phase *phase, size_t size, size_t alignment, size_t lead, struct caller caller)
{
    size_t charged = phase->meter.bumped;
    if (phase->meter.on && !meter_charge_bump(phase, size))
        return NULL;
    char *start = take(phase, size, max_size(alignment, MIN_ALIGNMENT), lead, caller);
    if (!start && phase->meter.on)
        meter_rewind_bump(phase, charged);
    return start;
}

void *bump_allocate(struct phase *phase, size_t size, size_t alignment, struct caller caller)
{
    void *start = take_metered(phase, size, alignment, 0, caller);
    if (!start)
        errno = ENOMEM;
    return start;
}

bool bump_resize_last(struct phase *phase, char *block, size_t size, size_t new_size)
{
    if (block + align_up(size, MIN_ALIGNMENT) != phase->cursor.next || new_size > (size_t)(phase->chunk->end - block))
        return false;
    if (bump_position(phase) - align_up(size, MIN_ALIGNMENT) < phase->saved)
        return false;
    if (phase->meter.on && new_size > size && !meter_charge_bump(phase, new_size - size))
        return false;
    if (phase->meter.on && new_size < size)
        meter_rewind_bump(phase, phase->meter.bumped - min_size(size - new_size, phase->meter.bumped));
    set_cursor(phase, block + align_up(new_size, MIN_ALIGNMENT));
    return true;
}

bool phase_defer(struct phase *phase, void (*cleanup)(void *), void *argument)
{
    if (!phase_is_usable(phase, CALLER(), __func__))
        return false;
    size_t position = bump_position(phase);
    struct cleanup *entry = (struct cleanup *)take(phase, sizeof *entry, MIN_ALIGNMENT, 0, CALLER());
    if (!entry) {
        errno = ENOMEM;
        return false;
    }
    *entry = (struct cleanup){phase->cleanups, cleanup, argument, position};
    phase->cleanups = entry;
    return true;
}

void bump_run_cleanups(struct phase *phase, size_t position)
{
    bool was_closing = phase->closing; /* a clean-up may save and rewind */
    phase->closing = true;
    for (struct cleanup *entry; (entry = phase->cleanups) && entry->position >= position;) {
        phase->cleanups = entry->older;
        entry->run(entry->argument);
    }
    phase->closing = was_closing;
}

static void trim_spares(struct phase *phase, size_t most, struct caller caller)
{
    for (struct chunk **link = &phase->spare, *chunk; (chunk = *link);) {
        if (capacity_of(chunk) <= most) {
            most -= capacity_of(chunk);
            link = &chunk->older;
        } else {
            *link = chunk->older;
            route_free_outside(chunk, caller);
        }
    }
}

void bump_rewind(struct phase *phase, size_t position, size_t charged, struct caller caller)
{
    char *used_end = phase->cursor.next;
    bool crossed = false;
    phase->saved = position;
    if (phase->meter.on)
        meter_rewind_bump(phase, charged);
    for (struct chunk *chunk; (chunk = phase->chunk); crossed = true) {
        char *next = start_of(chunk) + (position - min_size(position, chunk->position));
        if (check_settings.debug)
            poison_write(next, (size_t)(used_end - next));
        if (chunk->position <= position) {
            set_cursor(phase, next);
            break;
        }
        phase->chunk = chunk->older;
        used_end = phase->chunk->end;
        chunk->older = phase->spare;
        phase->spare = chunk;
    }
    /* What the program reserved stays. */
    if (crossed && !phase->reserved)
        trim_spares(phase, SPARE_MAX, caller);
}

void bump_free_chunks(struct phase *phase, struct caller caller)
{
    trim_spares(phase, 0, caller);
    for (struct chunk *chunk; !phase->in_buffer && (chunk = phase->chunk);) {
        phase->chunk = chunk->older;
        route_free_outside(chunk, caller);
    }
}

bool bump_owns_chunk(const struct phase *phase, const void *block)
{
    for (const struct chunk *chunk = phase->chunk; chunk; chunk = chunk->older)
        if (chunk == block)
            return true;
    for (const struct chunk *chunk = phase->spare; chunk; chunk = chunk->older)
        if (chunk == block)
            return true;
    return false;
}

/* The low bit of `owner` says that the block has been freed. */
struct header {
    size_t size;
    uintptr_t owner;
};

static uintptr_t disguise(const struct header *header)
{
    return scramble((uintptr_t)header + header->size);
}

static void *write_header(char *start, const struct phase *phase, size_t size)
{
    struct header *header = (struct header *)start - 1;
    header->size = size;
    header->owner = (uintptr_t)phase ^ disguise(header);
    return start;
}

void *bump_malloc(struct phase *phase, size_t size, size_t alignment, bool zero)
{
    char *start = take_metered(phase, size, alignment, sizeof(struct header), (struct caller){0});
    if (!start)
        return NULL;
    phase->has_lent = true;
    return write_header(zero ? memset(start, 0, size) : start, phase, size);
}

void bump_abandon(struct phase *phase)
{
    phase->saved = bump_position(phase);
}

static bool is_open(const struct phase *phase)
{
    return phase->seal == phase_seal_for(phase);
}

/* Where the blocks in a buffer end, or NULL if this was never an arena. */
static const char *end_of_blocks(const struct phase *phase)
{
    if (is_open(phase))
        return LOAD(phase->cursor.next);
    return phase->seal == phase_spent_seal_for(phase) && phase->in_buffer ? start_of(phase->chunk) + phase->saved
                                                                          : NULL;
}

bool bump_find(const void *pointer, struct buffer_block *found)
{
    const struct header *header = (const struct header *)pointer - 1;
    if ((uintptr_t)pointer % MIN_ALIGNMENT || !sys_readable((uintptr_t)header))
        return false;
    uintptr_t owner = header->owner ^ disguise(header);
    struct phase *phase = (struct phase *)(owner & ~(uintptr_t)1);
    *found = (struct buffer_block){phase, header->size, owner & 1};
    return (uintptr_t)phase % MIN_ALIGNMENT == 0 && (uintptr_t)phase < (uintptr_t)header &&
           sys_readable((uintptr_t)&phase->seal) && (uintptr_t)pointer < (uintptr_t)end_of_blocks(phase);
}

static bool is_mine(const struct phase *phase)
{
    return is_open(phase) && LOAD(phase->holder) && LOAD(phase->holder) == locals.thread;
}

void bump_free(void *pointer, struct buffer_block found)
{
    struct header *header = (struct header *)pointer - 1;
    header->owner ^= 1;
    if (is_mine(found.phase) && bump_resize_last(found.phase, pointer, max_size(found.size, 1), 0))
        set_cursor(found.phase, (char *)header);
}

void *bump_realloc(void *pointer, struct buffer_block found, size_t size, struct caller caller)
{
    bool open = is_open(found.phase);
    if (open && LOAD(found.phase->holder) && !is_mine(found.phase))
        return NULL; /* another thread is moving the cursor */
    if ((open && bump_resize_last(found.phase, pointer, max_size(found.size, 1), size)) || size <= found.size)
        return write_header(pointer, found.phase, size);
    struct order order = {.size = size, .alignment = MIN_ALIGNMENT, .caller = caller};
    order.origin = open ? 0 : capture(caller, CAPTURE_ALLOCATION);
    void *moved = open ? bump_malloc(found.phase, size, MIN_ALIGNMENT, false) : route_allocate_outside(&order, NULL);
    if (moved) {
        memcpy(moved, pointer, found.size);
        bump_free(pointer, found);
    }
    return moved;
}
