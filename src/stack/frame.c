#include "stack/frame.h"

#include "os/lock.h"

uint32_t frame_shelves[FRAME_SHELVES];
struct index frame_index = {.entries = index_vacant,
                            .eighths = 2}; /* sparse: a collision costs a walk a mispredicted branch */

static uint32_t new_id(void)
{
    static uint32_t last;
    size_t shelf = (last + 1) / FRAMES_PER_SHELF;
    if (shelf < FRAME_SHELVES && !frame_shelves[shelf])
        frame_shelves[shelf] = store_add(FRAMES_PER_SHELF * sizeof(struct frame));
    return shelf < FRAME_SHELVES && frame_shelves[shelf] ? ++last : 0;
}

static size_t home(uint64_t address)
{
    return address;
}

/* The entry for `address`, or the vacant one where it belongs. */
static struct frame_entry *entry_for(uintptr_t address)
{
    struct frame_entry *entries = frame_index.entries;
    size_t at = address & frame_index.mask;
    while (entries[at].address && entries[at].address != address)
        at = (at + 1) & frame_index.mask;
    return &entries[at];
}

static union step learn(uintptr_t address)
{
    struct module *module = module_of(address - 1);
    uintptr_t function_start;
    /* Before the probe: learning can re-enter malloc, and move the index. */
    union step step = {.rule = rule_learn(module, address, &function_start)};
    if (!index_make_room(&frame_index, sizeof(struct frame_entry) / sizeof(uint64_t), home))
        return step;
    struct frame_entry *entry = entry_for(address);
    /* A module that comes back keeps its ids, so that loading it again and again makes no new stacks. */
    if (entry->address && frame_at(entry->step.id)->module == module) {
        step.id = entry->step.id;
    } else {
        step.id = new_id();
        if (!step.id)
            return step;
        *frame_at(step.id) = (struct frame){.address = address, .module = module};
    }
    if (function_start)
        frame_at(step.id)->function_offset = (uint32_t)(address - function_start);
    if (module)
        module->has_frames = true;
    frame_index.count += !entry->address;
    STORE_RELEASE(entry->address, address);
    STORE_RELEASE(entry->step.bits, step.bits);
    return step;
}

union step frame_learn(uintptr_t address)
{
    lock_take(LOCK_STACKS);
    union step step = learn(address);
    lock_drop(LOCK_STACKS);
    return step;
}

void frame_note_caller(uintptr_t address, uintptr_t caller)
{
    lock_take(LOCK_STACKS);
    struct frame_entry *entry = entry_for(address);
    union step step = entry->step;
    step.rule.has_caller |= step.rule.inside && module_of(caller);
    STORE(entry->step.bits, step.bits);
    lock_drop(LOCK_STACKS);
}

bool frames_sweep(void)
{
    lock_take(LOCK_STACKS);
    bool unloaded = modules_sweep();
    struct frame_entry *entries = frame_index.entries;
    for (size_t at = 0; unloaded && at <= frame_index.mask; at++) {
        if (entries[at].step.rule.kind == RULE_NONE)
            continue;
        const struct module *module = frame_at(entries[at].step.id)->module;
        if (!module || !module->map)
            STORE(entries[at].step.bits, (union step){.id = entries[at].step.id}.bits);
    }
    lock_drop(LOCK_STACKS);
    return unloaded;
}
