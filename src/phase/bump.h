/* bump.h - the memory that phase_alloc gives: a stack of chunks, and the clean-ups that lie in it. */
#ifndef PHASE_BUMP_H
#define PHASE_BUMP_H

#include "phase/state.h"

/* How much has been used, counting what was skipped at the ends of chunks. */
size_t bump_position(const struct phase *phase);
/* Sends every phase_alloc through the library. */
void bump_shut(struct phase *phase);
void *bump_allocate(struct phase *phase, size_t size, size_t alignment, struct caller caller);
/* Grows, shrinks or releases the newest block where it is; false for any other. */
bool bump_resize_last(struct phase *phase, char *block, size_t size, size_t new_size);

/* Runs the clean-ups registered since `position`. */
void bump_run_cleanups(struct phase *phase, size_t position);
/* Takes back the memory from `position` on; `charged` is what the meter showed then. */
void bump_rewind(struct phase *phase, size_t position, size_t charged, struct caller caller);
void bump_free_chunks(struct phase *phase, struct caller caller);
bool bump_owns_chunk(const struct phase *phase, const void *block);

/* malloc, inside the caller's buffer. A header lets free and realloc recognise these blocks. */
void *bump_malloc(struct phase *phase, size_t size, size_t alignment, bool zero);

/* For phase_end: those blocks stay valid for as long as the buffer does. */
void bump_abandon(struct phase *phase);

struct buffer_block {
    struct phase *phase;
    size_t size;
    bool freed;
};

bool bump_find(const void *pointer, struct buffer_block *found);
void bump_free(void *pointer, struct buffer_block found);
void *bump_realloc(void *pointer, struct buffer_block found, size_t size, struct caller caller);

#endif
