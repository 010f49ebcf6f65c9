/* state.h - what a phase is made of.
 *
 * Owner:   the thread in `holder`; while that is NULL, whichever thread the program hands the phase to.
 * Others:  reach it only through a block, under LOCK_OWNERSHIP or LOCK_METER.
 * Always:  the handle and its chunks are blocks of the heap, so the leak scan follows them like any others, and a lost
 *          arena is one leak. A phase's `enclosing` is below it on the same thread's stack, or was left along with it.
 */
#ifndef PHASE_STATE_H
#define PHASE_STATE_H

#define PHASE_INSIDE_LIBRARY
#include "phase.h"

#include "heap/heap.h"
#include "os/meta.h"

/* The blocks that malloc has given a phase. These are recycled, and never unmapped. */
struct phase_heap {
    struct heap heap;
    struct phase_heap *host;  /* itself, or the phase's main heap if this is a guest */
    struct phase_heap *guest; /* for realloc on threads that do not hold the phase; under LOCK_OWNERSHIP */
    struct vector apart;      /* pinned blocks in threads' heaps that belong to the phase */
    size_t apart_after_sweep;
    uint16_t number; /* by which a pinned block names it; 0 when there are too many */
    bool has_kept, metered;
};

/* Memory for phase_alloc. */
struct chunk {
    alignas(MIN_ALIGNMENT) struct chunk *older;
    char *end;
    size_t position; /* of its first byte, as if the chunks in use were laid end to end */
};

struct cleanup {
    struct cleanup *older;
    void (*run)(void *);
    void *argument;
    size_t position;
};

/* Under LOCK_METER. `held` includes the phases inside it. */
struct meter {
    bool on, forbidding;
    size_t held, budget;
    size_t bumped; /* the part of `held` that this phase's phase_alloc gave */
    struct phase_summary *summary;
};

struct phase {
    alignas(MIN_ALIGNMENT) struct phase_cursor cursor; /* shut while every allocation must be seen */
    uintptr_t seal;                                    /* proves that this is an open phase */
    struct chunk *chunk, *spare;
    struct cleanup *cleanups;
    size_t resets;
    size_t saved; /* the newest point's position: releasing a block must not take the cursor below it */

    struct phase_heap *blocks; /* NULL until malloc first draws from it */
    struct thread *holder;
    struct phase *below, *target_before;    /* on its thread's stack */
    struct phase *enclosing;                /* where its survivors go */
    struct phase *innermost, *inner_target; /* while it is left */
    struct meter meter;

    uint32_t origin, ended; /* stacks */
    uint16_t name;
    bool entered;   /* rather than begun: whoever ends the phases below only leaves it */
    bool in_buffer; /* the caller's */
    bool has_lent;  /* malloc has given blocks in that buffer, which outlive phase_end */
    bool reserved;
    bool closing; /* its clean-ups are running */
};

static_assert(sizeof(struct phase) + sizeof(struct chunk) + 2 * MIN_ALIGNMENT <= PHASE_ARENA_OVERHEAD, "as promised");

INLINE uintptr_t phase_seal_for(const struct phase *phase)
{
    return (uintptr_t)phase ^ 0xfa5e0fa5e0fa5e00;
}

/* Takes the seal's place once the phase has ended, until its handle is reused. */
INLINE uintptr_t phase_spent_seal_for(const struct phase *phase)
{
    return ~phase_seal_for(phase);
}

/* Reports a call that cannot be carried out, and stops. */
void phase_misuse(const struct phase *phase, struct caller caller, const char *call, const char *problem);

/* Whether this thread's `call` may use the phase. NULL is quietly refused, as it is when the library is absent. */
bool phase_is_usable(const struct phase *phase, struct caller caller, const char *call);

INLINE void phase_init(struct phase *phase)
{
    /* In pieces: the compiler would clear it whole with a string instruction that is slow to start. */
    for (size_t at = 0; at < sizeof *phase; at += 16) {
        memset((char *)phase + at, 0, 16);
        KEEP_VISIBLE(phase);
    }
    phase->seal = phase_seal_for(phase);
}

#endif
