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

INLINE size_t frame_home(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15 >> 40;
}

/* The entry for `address`, or the vacant one where it belongs. */
INLINE struct frame_entry *frame_probe(struct frame_entry *entries, size_t mask, uintptr_t address)
{
    size_t at = frame_home(address) & mask;
    for (uintptr_t found; (found = LOAD_ACQUIRE(entries[at].address)) != address && found;)
        at = (at + 1) & mask;
    return &entries[at];
}

union step frame_learn(uintptr_t address);

INLINE union step frame_step(uintptr_t address)
{
    size_t mask;
    struct frame_entry *entries = (struct frame_entry *)index_entries(&frame_index, &mask);
    if (likely(entries)) {
        const struct frame_entry *entry = frame_probe(entries, mask, address);
        union step step = {.bits = LOAD_ACQUIRE(entry->step.bits)};
        if (likely(step.rule.kind != RULE_NONE && LOAD(entry->address) == address))
            return step;
    }
    return frame_learn(address);
}

void frame_note_caller(uintptr_t address);

/* Forgets the rules of modules that have been unloaded; true if there were any. */
bool frames_sweep(void);

#endif
