#include "phase/placement.h"

#include "check/own.h"
#include "phase/thread.h"
#include "stack/rule.h"
#include "stack/runtime.h"

enum { CROWDED_FROM = 8, PATIENCE = UINT8_MAX };

static bool prepared;
static __thread bool exercising;

static void prepare(void *unused)
{
    (void)unused;
    if (LOAD(prepared))
        return;
    own_hold_off_fork();
    rules_start();
    exercising = true;
    runtime_exercise_lenders();
    exercising = false;
    own_allow_fork();
    STORE_RELEASE(prepared, true);
}

void placement_prepare(void)
{
    if (unlikely(!LOAD_ACQUIRE(prepared)))
        own_run(prepare, NULL);
}

void placement_note_own(struct caller caller)
{
    if (exercising)
        runtime_note_lender(capture_walk(caller, RUNTIME_DEPTH));
    else if (range_holds(module_loader_range, *caller.slot))
        capture_note_loader();
}

static bool has_frame(const struct origin *stack, uint32_t frame)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (origin_frame(stack, i) == frame)
            return true;
    return false;
}

/* The part of a stack that lies inside the phase. How the program came to begin the phase says little about which of
 * its blocks survive, so stacks that share this part share what is learned. */
static struct origin *inner_part(uint32_t origin, const struct phase *phase)
{
    uint32_t frames[DEPTH_MAX], stack = origin_stack(origin), begun = origin_stack(phase->origin);
    size_t depth = 0;
    for (; stack && begun && depth < origin_at(stack)->depth; depth++) {
        frames[depth] = origin_frame(origin_at(stack), depth);
        if (has_frame(origin_at(begun), frames[depth]))
            break;
    }
    uint32_t part = origin_of_frames(frames, depth, true);
    return part ? origin_at(part) : NULL;
}

void placement_note_survivor(uint32_t origin, const struct phase *phase)
{
    if (!origin)
        return;
    struct origin *record = origin_at(origin);
    STORE(record->patience, PATIENCE);
    if (LOAD(record->placement) != PLACE_INSIDE)
        return;
    STORE(record->placement, PLACE_APART);
    struct origin *part = inner_part(origin, phase);
    if (part)
        __atomic_fetch_or(&part->seen, SEEN_SURVIVING, __ATOMIC_RELAXED);
}

void placement_note_death(uint32_t origin)
{
    struct origin *record = origin ? origin_at(origin) : NULL;
    if (!record || LOAD(record->placement) != PLACE_APART)
        return;
    uint8_t patience = LOAD(record->patience);
    if (patience)
        STORE(record->patience, patience - 1);
    else
        STORE(record->placement, PLACE_INSIDE);
}

static enum placement first_placement(uint32_t origin)
{
    enum block_owner owner = runtime_owner_of(origin);
    if (owner != OWNER_PROGRAM)
        return owner == OWNER_RUNTIME ? PLACE_OUTSIDE : PLACE_UNSURE;
    const struct origin *part = inner_part(origin, locals.target);
    STORE(origin_at(origin)->patience, PATIENCE);
    return part && LOAD(part->seen) & SEEN_SURVIVING ? PLACE_APART : PLACE_INSIDE;
}

static enum placement decide(uint32_t origin)
{
    if (!origin_stack(origin))
        return PLACE_UNSURE;
    struct origin *record = origin_at(origin);
    if (LOAD(record->placement) == PLACE_UNDECIDED)
        STORE(record->placement, first_placement(origin));
    return LOAD(record->placement);
}

void placement_note_caller(uint32_t origin)
{
    const struct module *module = thread_policy.stacks_off ? runtime_caller_of(origin) : NULL;
    if (module && module->role == MODULE_PROGRAM && module->range.start != locals.program_code.start &&
        !runtime_makes_exceptions_in(module->range)) {
        locals.program_code = module->range;
        locals.loader_activity = capture_loader_activity();
        thread_refresh();
    }
}

/* What a library's constructors make lasts as long as the library. They run after the loader's own allocations, so from
 * one of those on, we look at the whole stack until it has left the loader. */
static bool is_loading(struct caller caller)
{
    bool loading = range_holds(module_loader_range, *caller.slot) ||
                   (locals.in_loader && runtime_passes_through(capture_walk(caller, DEPTH_MAX), MODULE_LOADER));
    if (loading != locals.in_loader) {
        locals.in_loader = loading;
        locals.program_code = (struct range){0};
        thread_refresh();
    }
    return loading;
}

enum placement placement_of(uint32_t origin, struct caller caller)
{
    if (is_loading(caller))
        return PLACE_OUTSIDE;
    /* The path that records no stack has checked the caller already. */
    if (!origin_stack(origin) && range_holds(locals.program_code, *caller.slot))
        return PLACE_INSIDE;
    placement_note_caller(origin);
    enum placement placement = decide(origin);
    if (placement == PLACE_UNSURE)
        placement = decide(capture_walk(caller, RUNTIME_DEPTH));
    return placement == PLACE_UNSURE ? PLACE_OUTSIDE : placement;
}

bool placement_is_crowded(const struct phase_heap *blocks, unsigned size_class)
{
    return locals.heap->bins[size_class].bequests >= CROWDED_FROM && !blocks->heap.bins[size_class].current;
}

void placement_relax(void)
{
    FOR_EACH_CLASS (size_class, locals.heap)
        locals.heap->bins[size_class].bequests /= 2;
}
