/* origin.h - where a block came from: an interned stack, and labels. A block's tag holds the id.
 *
 * Always: equal origins have one id, and a record's identity never changes. Id 0 is no stack and no labels.
 *         A labelled origin refers to its plain stack, so labels never copy frames. */
#ifndef STACK_ORIGIN_H
#define STACK_ORIGIN_H

#include "stack/store.h"

enum { DEPTH_MAX = 128 };

enum origin_flag {
    ORIGIN_OWN = 1 << 0,      /* libphase's: never reported */
    ORIGIN_IGNORED = 1 << 1,  /* the program asked us not to report it, nor what it holds */
    ORIGIN_KEPT = 1 << 2,     /* outlives the next discard of its phase */
    ORIGIN_SURVIVOR = 1 << 3, /* `name` is that of a nested phase that has ended */
    ORIGIN_NEW = 1 << 4,      /* these two are recorded by the checking strategies only */
    ORIGIN_NEW_ARRAY = 1 << 5,
    ORIGIN_ARENA = 1 << 6, /* a handle or a chunk; `name` is that of its phase, which is open */
};

struct labels {
    uint16_t name;      /* of a phase */
    uint8_t generation; /* how many forks deep the process was */
    uint8_t flags;
};

/* Where blocks of an origin go while a phase is open. */
enum placement {
    PLACE_UNDECIDED,
    PLACE_INSIDE,
    PLACE_APART,   /* they belong to the phase, but tend to outlive it */
    PLACE_OUTSIDE, /* a runtime's own state */
    PLACE_UNSURE,  /* the stack is too short to tell */
};

/* What has already been seen of a stack. */
enum { SEEN_ALLOCATING = 1, SEEN_FAILING = 2, SEEN_FORBIDDEN = 4, SEEN_SURVIVING = 8 };

struct origin {
    uint8_t depth;
    bool cut : 1;
    bool labelled : 1;
    bool wide : 1; /* its frame ids need 32 bits */
    /* These change. */
    uint8_t placement;
    uint8_t patience; /* how many more blocks placed apart may die in time before that stops */
    uint8_t seen;
    /* Frame ids, of one unit or two; or, when labelled, the plain stack's id and the labels. */
    uint16_t units[];
};

INLINE struct origin *origin_at(uint32_t id)
{
    return store_at(id);
}

INLINE uint32_t origin_word(const struct origin *origin, size_t index)
{
    uint32_t word;
    __builtin_memcpy(&word, &origin->units[2 * index], sizeof word);
    return word;
}

INLINE uint32_t origin_frame(const struct origin *stack, size_t index)
{
    return stack->wide ? origin_word(stack, index) : stack->units[index];
}

INLINE uint32_t origin_stack(uint32_t id)
{
    return id && origin_at(id)->labelled ? origin_word(origin_at(id), 0) : id;
}

INLINE struct labels origin_labels(uint32_t id)
{
    struct labels labels = {0};
    if (id && origin_at(id)->labelled)
        __builtin_memcpy(&labels, &origin_at(id)->units[2], sizeof labels);
    return labels;
}

/* True the first time that it is asked for this stack and this `seen` bit. */
INLINE bool origin_first_time(uint32_t id, uint8_t what)
{
    id = origin_stack(id);
    return !id || !(__atomic_fetch_or(&origin_at(id)->seen, what, __ATOMIC_RELAXED) & what);
}

/* A stack on its way into the table. Preparing it starts to fetch its place there, so other work may come between. */
struct stack_key {
    uint16_t *units;
    size_t count;
    uint32_t hash;
    uint8_t depth;
    bool cut, labelled, wide;
};

/* With room for wide ids, and a word of padding. */
#define DECLARE_STACK_KEY(name, depth)      \
    uint16_t name##_units[2 * (depth) + 4]; \
    struct stack_key name = {.units = name##_units}

void origin_prepare(struct stack_key *key, const uint32_t *frames, size_t depth, bool cut);

/* When the store is full these give the nearest thing that they can, down to 0. */
uint32_t origin_intern(struct stack_key *key);
uint32_t origin_of_frames(const uint32_t *frames, size_t depth, bool cut);
/* The same stack as `id`, with other labels. */
uint32_t origin_relabel(uint32_t id, struct labels labels);
uint32_t origin_add_flags(uint32_t id, unsigned flags);

/* Whether stacks have been shortened or dropped for lack of room. */
bool origins_ran_short(void);

#endif
