#include "stack/walk.h"

#include "os/sys.h"
#include "stack/frame.h"

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define WORD sizeof(uintptr_t)
#define FRAME_MAX (64 * KIB) /* a longer step is probed, in case a frame pointer was overwritten */
#define GROWTH_MAX (64 * MIB)

static uintptr_t main_thread;
static __thread uintptr_t below; /* this thread's own stack */

__thread struct range walk_own_stack;

void walk_start(void)
{
    main_thread = cpu_thread_pointer();
}

/* glibc ends a thread's stack with its descriptor, and puts a guard page under it. So an unbroken run of readable
 * pages from `sp` to the top is that stack. Asking glibc would allocate and make calls that sandboxes forbid. */
static NOINLINE bool extend_proof(uintptr_t sp)
{
    if (!walk_own_stack.end) {
        uintptr_t self = cpu_thread_pointer(), top = self == main_thread ? (uintptr_t)__libc_stack_end : self;
        walk_own_stack = (struct range){align_down(top, PAGE), align_down(top, PAGE) + PAGE};
    }
    if (sp >= walk_own_stack.start)
        return sp < walk_own_stack.end;
    if (sp <= below || walk_own_stack.start - sp > GROWTH_MAX)
        return false;
    for (uintptr_t page = align_down(sp, PAGE) + PAGE; page < walk_own_stack.start; page += PAGE) {
        if (!sys_readable(page)) {
            below = page;
            return false;
        }
    }
    walk_own_stack.start = align_down(sp, PAGE);
    return true;
}

static struct range page_around(uintptr_t address)
{
    return (struct range){align_down(address, PAGE), align_down(address, PAGE) + PAGE};
}

/* From `sp`, which is in use, as far up as is known to be readable. */
INLINE struct range readable_from(uintptr_t sp)
{
    return (struct range){sp, range_holds(walk_own_stack, sp) || extend_proof(sp) ? walk_own_stack.end
                                                                                  : page_around(sp).end};
}

bool walk_owns(struct caller caller, uintptr_t address)
{
    return range_holds(readable_from((uintptr_t)caller.slot), address);
}

struct machine {
    struct walk *walk;
    uintptr_t base; /* the first return address's slot */
    struct range readable;
    uintptr_t pc, sp, fp;
    uintptr_t fp_slot; /* where `fp` was saved, until it is first used; 0 for the caller's register */
    bool fp_noted;
    bool probed; /* for the last return address */
};

INLINE bool read_word(struct machine *machine, uintptr_t address, uintptr_t *word)
{
    if (unlikely(!range_holds(machine->readable, address))) {
        machine->walk->repeatable = false;
        if (!sys_readable(address))
            return false;
        machine->readable = range_holds(walk_own_stack, address) ? walk_own_stack : page_around(address);
    }
    *word = *(const uintptr_t *)address;
    return true;
}

INLINE void note_read(struct machine *machine, uintptr_t address, unsigned kind)
{
    struct walk *walk = machine->walk;
    size_t distance = (address - machine->base) / WORD;
    if (likely(distance < READ_IS_STACK_ADDRESS && walk->read_count < READS_MAX))
        walk->reads[walk->read_count++] = (uint16_t)(distance | kind);
    else
        walk->repeatable = false;
}

/* A saved frame pointer is read only when a frame hangs on it: elsewhere the register holds ordinary data. */
INLINE bool use_fp(struct machine *machine)
{
    if (!machine->fp_noted) {
        machine->fp_noted = true;
        if (!machine->fp_slot)
            machine->walk->used_caller_fp = true;
        else if (read_word(machine, machine->fp_slot, &machine->fp))
            note_read(machine, machine->fp_slot, READ_IS_STACK_ADDRESS);
        else
            return false;
    }
    if (machine->fp % WORD == 0 && machine->fp >= machine->sp)
        return true;
    machine->walk->repeatable = false;
    return false;
}

INLINE void restore_fp(struct machine *machine, uintptr_t slot)
{
    machine->fp_slot = slot;
    machine->fp_noted = false;
}

INLINE bool return_from(struct machine *machine, struct rule rule, uintptr_t end)
{
    note_read(machine, end - WORD, 0);
    if (unlikely(!range_holds(machine->readable, end - WORD))) {
        /* On a coroutine's stack. Only the frames at its base can point past its top, and those never have callers. */
        bool real = rule.has_caller && end % STACK_ALIGNMENT == 0 && end - machine->sp <= FRAME_MAX;
        machine->walk->repeatable &= !range_holds(walk_own_stack, machine->base);
        machine->probed = !rule.has_caller && rule.inside;
        if (real && range_holds(machine->readable, machine->sp - WORD))
            machine->readable.end = page_around(end - WORD).end;
    }
    machine->sp = end;
    return read_word(machine, end - WORD, &machine->pc);
}

INLINE bool leave_signal_handler(struct machine *machine)
{
    const ucontext_t *context = (const ucontext_t *)machine->sp;
    machine->walk->repeatable = false;
    restore_fp(machine, (uintptr_t)&CONTEXT_FRAME_POINTER(context));
    if (!read_word(machine, (uintptr_t)&CONTEXT_PC(context), &machine->pc) ||
        !read_word(machine, (uintptr_t)&CONTEXT_SP(context), &machine->sp))
        return false;
    machine->pc++; /* as if a call ended there: everyone looks one byte back */
    return machine->sp % WORD == 0;
}

INLINE bool step_out(struct machine *machine, struct rule rule)
{
    uintptr_t end;
    if (likely(rule.kind == RULE_FROM_SP)) {
        end = machine->sp + rule.size * WORD;
    } else if (rule.kind == RULE_FROM_FP && use_fp(machine)) {
        end = machine->fp + rule.size * WORD;
    } else if (rule.kind == RULE_REALIGNED && use_fp(machine)) {
        uintptr_t slot = machine->fp - rule.size * WORD;
        note_read(machine, slot, READ_IS_STACK_ADDRESS);
        restore_fp(machine, machine->fp);
        return read_word(machine, slot, &end) && end % WORD == 0 && end > machine->sp &&
               return_from(machine, rule, end);
    } else {
        return rule.kind == RULE_SIGNAL && leave_signal_handler(machine);
    }
    /* Without a branch: about half of all frames save it. */
    machine->fp_slot = rule.saved_fp ? end - rule.saved_fp * WORD : machine->fp_slot;
    machine->fp_noted &= !rule.saved_fp;
    return return_from(machine, rule, end);
}

static void run(struct walk *walk, uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t depth)
{
    struct machine machine = {walk, sp - WORD, readable_from(sp - WORD), pc, sp, fp, 0, false, false};
    size_t count = 0;
    walk->read_count = 0;
    walk->used_caller_fp = walk->near_loader = false;
    walk->repeatable = walk->cut = true;
    for (;;) {
        if (unlikely(machine.pc < PAGE)) { /* how coroutine libraries end their stacks */
            walk->cut = false;
            break;
        }
        union step step = frame_step(machine.pc);
        if (unlikely(!step.id || step.rule.kind == RULE_NONE))
            walk->repeatable = false;
        if (unlikely(!step.id))
            break;
        if (count < 2)
            walk->near_loader |= range_holds(module_loader_range, machine.pc);
        if (unlikely(machine.probed) && frame_at(step.id)->module)
            frame_note_caller(frame_at(walk->frames[count - 1])->address);
        machine.probed = false;
        walk->frames[count++] = step.id;
        if (step.rule.kind == RULE_OUTERMOST)
            walk->cut = false;
        if (count == depth || !step_out(&machine, step.rule))
            break;
    }
    walk->depth = count;
    memset(&walk->reads[walk->read_count], 0, READS_PADDING * sizeof *walk->reads);
}

void walk_stack(struct walk *walk, struct caller caller, size_t depth)
{
    run(walk, *caller.slot, (uintptr_t)(caller.slot + 1), caller.frame_pointer, depth);
}

void walk_interrupted(struct walk *walk, const ucontext_t *context, size_t depth)
{
    run(walk, (uintptr_t)CONTEXT_PC(context) + 1, (uintptr_t)CONTEXT_SP(context),
        (uintptr_t)CONTEXT_FRAME_POINTER(context), depth);
}
