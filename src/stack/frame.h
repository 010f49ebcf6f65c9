/* frame.h - the table of return addresses: each has an id, a module and a rule.
 *
 * Always: an id names one address in one module for good, though another module may later have that address. */
#ifndef STACK_FRAME_H
#define STACK_FRAME_H

#include "stack/rule.h"
#include "stack/store.h"

struct __attribute__((packed, aligned(STORE_UNIT))) frame {
    uintptr_t address;
    const struct module *module; /* NULL for generated code */
    uint32_t function_offset;    /* how far the function starts before `address`; 0 if unknown */
    uint8_t cxx_kind;            /* runtime.c's memo */
};

/* What a walk needs, in one word. Id 0 says that the store is full. */
union step {
    struct {
        uint32_t id;
        struct rule rule;
    };
    uint64_t bits;
};

struct frame_entry {
    uintptr_t address;
    union step step;
};

/* Ids are dense, so that most stacks can hold them in 16 bits. The records are in the store, a shelf at a time. */
enum { FRAMES_PER_SHELF = 128, FRAME_SHELVES = 1 << 16 };

extern HIDDEN uint32_t frame_shelves[FRAME_SHELVES];
extern HIDDEN struct index frame_index;

INLINE struct frame *frame_at(uint32_t id)
{
    return (struct frame *)store_at(frame_shelves[id / FRAMES_PER_SHELF]) + id % FRAMES_PER_SHELF;
}

/* RULE_NONE for an address that is still to learn. Its low bits are its home: each step of a walk waits for this. */
INLINE union step frame_find(uintptr_t address)
{
    size_t mask;
    const struct frame_entry *entries = index_entries(&frame_index, &mask);
    for (size_t at = address & mask;; at = (at + 1) & mask) {
        uintptr_t found = LOAD_ACQUIRE(entries[at].address);
        if (unlikely(!found))
            return (union step){0};
        if (likely(found == address))
            return (union step){.bits = LOAD_ACQUIRE(entries[at].step.bits)};
    }
}

union step frame_learn(uintptr_t address);

INLINE union step frame_step(uintptr_t address)
{
    union step step = frame_find(address);
    return step.rule.kind == RULE_NONE ? frame_learn(address) : step;
}

/* A walk has found `caller` where the rule for `address` says. */
void frame_note_caller(uintptr_t address, uintptr_t caller);

/* Forgets the rules of modules that have been unloaded; true if there were any. */
bool frames_sweep(void);

#endif
