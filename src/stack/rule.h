/* rule.h - how to step from a return address to its caller's, learned from libunwind once for each address. */
#ifndef STACK_RULE_H
#define STACK_RULE_H

#include "stack/module.h"

/* The frame's end is the address just above its caller's return address. Distances are in words. */
enum rule_kind {
    RULE_NONE,      /* not learned yet */
    RULE_FROM_SP,   /* it ends `size` above the stack pointer */
    RULE_FROM_FP,   /* it ends `size` above the frame pointer */
    RULE_REALIGNED, /* its end is stored `size` below the frame pointer, which points at the caller's */
    RULE_SIGNAL,    /* the stack pointer points at a ucontext_t */
    RULE_OUTERMOST,
    RULE_UNKNOWN, /* generated code, or unwind data that no rule expresses */
};

struct rule {
    uint32_t kind : 3;
    uint32_t saved_fp : 8; /* how far below the end the caller's frame pointer is; 0 if it is unchanged */
    /* The address is within its function. The made-up one at the base of a coroutine is the start of the next. */
    uint32_t inside : 1;
    uint32_t has_caller : 1; /* a walk has found an address in a module where this rule says */
    uint32_t size : 19;
};

/* Loads libunwind, if that is still to do; one thread at a time, and never from inside malloc.
 * Returns NULL, or why it could not. */
const char *rules_start(void);
/* Under LOCK_STACKS. RULE_NONE before rules_start. Sets `function_start`, to 0 when that is unknown. */
struct rule rule_learn(const struct module *module, uintptr_t address, uintptr_t *function_start);

#endif
