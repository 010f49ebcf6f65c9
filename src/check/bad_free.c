/* Works out what a pointer that free rejected really is. */
#include "check/fault.h"
#include "check/own.h"
#include "check/quarantine.h"
#include "check/settings.h"
#include "os/maps.h"
#include "os/sys.h"
#include "stack/walk.h"

#include <dlfcn.h>
#include <link.h>

struct bad_free {
    const void *pointer;
    struct caller caller;
};

static const char *advice(bool has_history)
{
    if (!check_settings.stacks)
        return "run without PHASE_STACKS=off to see the allocation and the first free";
    if (check_settings.debug)
        return has_history ? NULL : "the block left the quarantine long ago, and its history is gone";
    return has_history ? "if the address was reused in between, these are a later block's stacks; "
                         "PHASE_STRATEGY=debug settles it"
                       : "the record of the first free was overwritten or released; PHASE_STRATEGY=debug keeps it";
}

static bool report_dead(struct fault *fault, const struct block *block)
{
    uint8_t state = block ? LOAD(*block->state) : SLOT_UNUSED;
    bool discarded = state == SLOT_DISCARDED || state == SLOT_RESTOCKED;
    bool known = !discarded && (quarantine_history(fault->address, &fault->block) ||
                                (check_settings.stacks && history_read(fault->address, &fault->block)));
    if (!known && state == SLOT_UNUSED)
        return false;
    fault->event = REPORT_DOUBLE_FREE;
    /* After a discard, the span may already serve the next phase. */
    fault->phase = block && !discarded ? fault_phase_of(*block) : 0;
    fault->hint =
        discarded ? "a discard or reset releases every block of its phase; phase_keep exempts one" : advice(known);
    if (!known && check_settings.stacks)
        fault->block.allocated = LOAD(*tag_origin(block->state));
    fault_report(fault, discarded ? "the block was released with its phase" : "the block has already been freed");
    return true;
}

static void report_outside_heap(const struct fault *fault)
{
    struct dl_find_object object;
    struct maps maps = {0};
    uintptr_t address = (uintptr_t)fault->address;
    if (walk_owns(fault->caller, address)) {
        fault_report(fault, "the address is on this thread's stack");
    } else if (_dl_find_object((void *)fault->address, &object) == 0) {
        const char *name = object.dlfo_link_map->l_name;
        fault_report(fault, "the address is a global, at offset %#zx in %s", address - object.dlfo_link_map->l_addr,
                     *name ? name : "the executable");
    } else if (!sys_readable(address)) {
        fault_report(fault, "the address is not in readable memory");
    } else {
        const struct mapping *mapping = !sys_sandboxed && maps_read(&maps) ? maps_find(&maps, address) : NULL;
        fault_report(fault, "the address is not from malloc: it is in %s",
                     mapping && *mapping->name ? mapping->name : "an anonymous mapping or another thread's stack");
    }
    maps_free(&maps);
}

static void diagnose(void *argument)
{
    const struct bad_free *bad = argument;
    struct fault fault = {.event = REPORT_INVALID_FREE, .address = bad->pointer, .caller = bad->caller};
    struct block block;
    bool in_slot = block_find(bad->pointer, &block);
    size_t offset = in_slot ? (size_t)((const char *)bad->pointer - block_start(block)) : 0;
    if (in_slot && offset && block_is_live(block)) {
        fault = fault_about(REPORT_INVALID_FREE, block, bad->caller);
        fault.address = bad->pointer;
        if (offset < fault.block.size)
            fault_report(&fault, "the address is %zu bytes inside the live block at %p", offset,
                         (void *)block_start(block));
        else
            fault_report(&fault, "the address is %zu bytes past the end of the live block at %p",
                         offset - fault.block.size, (void *)block_start(block));
    } else if (report_dead(&fault, in_slot && !offset ? &block : NULL)) {
        return;
    } else if (page_of(bad->pointer) < LOAD(page_map.pages)) {
        fault.hint = check_settings.debug ? NULL : "PHASE_STRATEGY=debug remembers freed blocks for longer";
        fault_report(&fault, "the address is in heap memory that holds no block: freed, discarded or never allocated");
    } else {
        report_outside_heap(&fault);
    }
}

void fault_bad_free(const void *pointer, struct caller caller)
{
    own_run(diagnose, &(struct bad_free){pointer, caller});
    fault_stop();
}
