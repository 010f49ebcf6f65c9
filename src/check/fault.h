/* fault.h - reports of the program's mistakes. Never called under a lock. */
#ifndef CHECK_FAULT_H
#define CHECK_FAULT_H

#include "check/history.h"
#include "heap/block.h"
#include "report/report.h"

struct fault {
    enum report_event event;
    const void *address;
    struct history block;          /* zeros where unknown */
    uint16_t phase;                /* 0: the name on the allocation's origin */
    struct caller caller;          /* whose stack to show; a NULL slot shows none */
    const ucontext_t *interrupted; /* or this one */
    const char *hint;
};

void fault_report(const struct fault *fault, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Aborts, unless the user asked to go on. */
void fault_stop(void);
/* How many mistakes have been reported. */
unsigned fault_count(void);

/* A fault about a live block. */
struct fault fault_about(enum report_event event, struct block block, struct caller caller);
/* The name of the open phase whose span holds the slot, or 0. */
uint16_t fault_phase_of(struct block block);

/* Says what is wrong with freeing `pointer`, which is not a live block, and stops. */
void fault_bad_free(const void *pointer, struct caller caller);

#endif
