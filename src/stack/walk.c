#include "stack/walk.h"

#include "os/sys.h"
#include "stack/frame.h"

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define WORD sizeof(uintptr_t)
#define FRAME_MAX (64 * KIB) /* a longer step is probed, in case a frame pointer was overwritten */
#define GROWTH_MAX (64 * MIB)

static uintptr_t main_thread;
static __thread uintptr_t below; /* an address known to lie under this thread's own stack */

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

/* Stand in for the slot where the frame pointer was saved. */
enum { FP_READ, FP_OF_CALLER };

struct machine {
    struct walk *walk;
    uintptr_t base; /* the first return address's slot */
    struct range readable;
    uintptr_t pc, sp, fp, fp_slot;
    uint16_t *next_read;
};

static NOINLINE bool probe(struct walk *walk, uintptr_t address)
{
    walk->repeatable = false;
    return sys_readable(address);
}

INLINE bool read_word(struct machine *machine, uintptr_t address, uintptr_t *word)
{
    if (unlikely(address < machine->readable.start || address >= machine->readable.end)) {
        if (!probe(machine->walk, address))
            return false;
        machine->readable = range_holds(walk_own_stack, address) ? walk_own_stack : page_around(address);
    }
    *word = *(const uintptr_t *)address;
    return true;
}

/* Stack pointers only rise in a repeatable walk, so its last one shows whether every distance fitted. */
INLINE void note_read(struct machine *machine, uintptr_t address, unsigned kind)
{
    *machine->next_read++ = (uint16_t)((address - machine->base) / WORD | kind);
}

/* A saved frame pointer is read only when a frame hangs on it: elsewhere the register holds ordinary data. */
INLINE bool use_fp(struct machine *machine)
{
    if (machine->fp_slot == FP_OF_CALLER) {
        machine->walk->used_caller_fp = true;
    } else if (machine->fp_slot != FP_READ) {
        if (!read_word(machine, machine->fp_slot, &machine->fp))
            return false;
        note_read(machine, machine->fp_slot, READ_IS_STACK_ADDRESS);
    }
    machine->fp_slot = FP_READ;
    if (likely(machine->fp % WORD == 0 && machine->fp >= machine->sp))
        return true;
    machine->walk->repeatable = false;
    return false;
}

/* On a coroutine's stack, only the frames at its base can point past its top, and those never have callers. */
static NOINLINE bool is_real_frame(uintptr_t pc, struct range frame)
{
    struct rule rule = frame_find(pc).rule;
    if (frame.end % STACK_ALIGNMENT || frame.end - frame.start > FRAME_MAX)
        return false;
    if (!rule.has_caller && rule.inside && sys_readable(frame.end - WORD))
        frame_note_caller(pc, *(const uintptr_t *)(frame.end - WORD));
    return rule.has_caller;
}

INLINE bool return_from(struct machine *machine, uintptr_t end)
{
    uintptr_t slot = end - WORD, sp = machine->sp;
    note_read(machine, slot, 0);
    machine->sp = end;
    if (unlikely(slot >= machine->readable.end) && range_holds(machine->readable, sp - WORD) &&
        !range_holds(walk_own_stack, sp - WORD) && is_real_frame(machine->pc, (struct range){sp, end}))
        machine->readable.end = page_around(slot).end;
    return read_word(machine, slot, &machine->pc);
}

INLINE bool leave_signal_handler(struct machine *machine)
{
    const ucontext_t *context = (const ucontext_t *)machine->sp;
    machine->walk->repeatable = false;
    machine->fp_slot = (uintptr_t)&CONTEXT_FRAME_POINTER(context);
    if (!read_word(machine, (uintptr_t)&CONTEXT_PC(context), &machine->pc) ||
        !read_word(machine, (uintptr_t)&CONTEXT_SP(context), &machine->sp))
        return false;
    machine->pc++; /* as if a call ended there: everyone looks one byte back */
    return machine->sp % WORD == 0;
}

INLINE bool leave_realigned_frame(struct machine *machine, size_t size)
{
    uintptr_t slot = machine->fp - size * WORD, end;
    note_read(machine, slot, READ_IS_STACK_ADDRESS);
    machine->fp_slot = machine->fp;
    if (read_word(machine, slot, &end) && end % WORD == 0 && end > machine->fp)
        return return_from(machine, end);
    machine->walk->repeatable = false;
    return false;
}

INLINE bool step_out(struct machine *machine, struct rule rule)
{
    uintptr_t end;
    if (likely(rule.kind == RULE_FROM_SP))
        end = machine->sp + rule.size * WORD;
    else if (rule.kind == RULE_FROM_FP && use_fp(machine))
        end = machine->fp + rule.size * WORD;
    else if (rule.kind == RULE_REALIGNED && use_fp(machine))
        return leave_realigned_frame(machine, rule.size);
    else
        return rule.kind == RULE_SIGNAL && leave_signal_handler(machine);
    /* Without a branch: about half of all frames save it. */
    uintptr_t saves = -(uintptr_t)(rule.saved_fp != 0);
    machine->fp_slot ^= (machine->fp_slot ^ (end - rule.saved_fp * WORD)) & saves;
    return return_from(machine, end);
}

/* The step for an address that has no rule yet, or 0 to end the walk. */
static NOINLINE uint64_t meet(struct walk *walk, uintptr_t pc)
{
    if (pc < PAGE) { /* how coroutine libraries end their stacks */
        walk->cut = false;
        return 0;
    }
    union step step = frame_learn(pc);
    walk->repeatable &= step.id && step.rule.kind != RULE_NONE;
    return step.id ? step.bits : 0;
}

static void run(struct walk *walk, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    struct machine machine = {walk, sp - WORD, readable_from(sp - WORD), pc, sp, fp, FP_OF_CALLER, walk->reads};
    uint32_t *next = walk->frames, *last = next + walk->most;
    walk->used_caller_fp = false;
    walk->repeatable = walk->cut = true;
    for (;;) {
        uint64_t found = frame_find(machine.pc).bits; /* whole, or the compiler keeps its fields apart */
        if (unlikely((union step){.bits = found}.rule.kind == RULE_NONE) && !(found = meet(walk, machine.pc)))
            break;
        const union step step = {.bits = found};
        *next++ = step.id;
        if (next == last || !step_out(&machine, step.rule)) {
            walk->cut = step.rule.kind != RULE_OUTERMOST;
            break;
        }
    }
    walk->depth = (size_t)(next - walk->frames);
    walk->repeatable &= machine.sp - machine.base <= READ_IS_STACK_ADDRESS * WORD;
    walk->read_count = (size_t)(machine.next_read - walk->reads);
    memset(machine.next_read, 0, READS_PADDING * sizeof *walk->reads);
}

bool walk_is_by_loader(const struct walk *walk, struct caller caller)
{
    return range_holds(module_loader_range, *caller.slot) ||
           (walk->depth > 1 && range_holds(module_loader_range, frame_at(walk->frames[1])->address));
}

void walk_stack(struct walk *walk, struct caller caller)
{
    run(walk, *caller.slot, (uintptr_t)(caller.slot + 1), caller.frame_pointer);
}

void walk_interrupted(struct walk *walk, const ucontext_t *context)
{
    run(walk, (uintptr_t)CONTEXT_PC(context) + 1, (uintptr_t)CONTEXT_SP(context),
        (uintptr_t)CONTEXT_FRAME_POINTER(context));
}
