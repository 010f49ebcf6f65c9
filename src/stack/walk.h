/* walk.h - unwinding by cached rules.
 *
 * Always: a word is read only on this thread's own stack, on a page just probed, or in the frame of a function that
 *         is known to have a caller. So coroutines, alternate stacks and wrong unwind data shorten a stack, and
 *         never fault. */
#ifndef STACK_WALK_H
#define STACK_WALK_H

#include "os/cpu.h"
#include "stack/origin.h"

/* Marks a word in `reads` that holds an address in the stack, not in code. */
enum { READ_IS_STACK_ADDRESS = 0x8000, READS_PER_FRAME = 3, READS_PADDING = 16 };

struct walk {
    uint32_t *frames;
    size_t depth, most;
    bool cut;
    /* The walk's shape: the words that decided it, as distances from the first return address. */
    uint16_t *reads; /* then zeros */
    size_t read_count;
    bool used_caller_fp;
    bool repeatable; /* those words alone decided it, and none had to be probed */
};

/* Declares a walk of up to `limit` frames. It takes only the stack that it needs, since malloc may have little. */
#define DECLARE_WALK(name, limit)                                     \
    uint32_t name##_frames[limit];                                    \
    uint16_t name##_reads[READS_PER_FRAME * (limit) + READS_PADDING]; \
    struct walk name = {.frames = name##_frames, .most = (limit), .reads = name##_reads}

/* As much of this thread's own stack as walks have proven readable. */
extern HIDDEN __thread struct range walk_own_stack;

/* Called on the main thread before any other exists. */
void walk_start(void);
void walk_stack(struct walk *walk, struct caller caller);
void walk_interrupted(struct walk *walk, const ucontext_t *context);

/* Whether the loader made the call, perhaps through another library's wrapper of malloc. */
bool walk_is_by_loader(const struct walk *walk, struct caller caller);
/* Whether `address` is in this thread's own stack, above `caller`. */
bool walk_owns(struct caller caller, uintptr_t address);

#endif
