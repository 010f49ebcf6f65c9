/* compose.h - from origins to a delivered report. All but compose_message run as own work. */
#ifndef CHECK_COMPOSE_H
#define CHECK_COMPOSE_H

#include "os/maps.h"
#include "report/report.h"

struct draft {
    struct report *report; /* NULL when memory ran out; every function allows for that */
    struct maps maps;      /* read when a module's path is in doubt */
};

struct heap_totals {
    uint64_t blocks, bytes;
};

struct heap_totals compose_count_live(void);

void compose_begin(struct draft *draft, enum report_event event, struct heap_totals live);
/* NULL for an origin with no stack. */
struct report_stack *compose_stack(struct draft *draft, uint32_t origin);
/* Names the frames, and applies the user's filters. */
void compose_finish(struct draft *draft);
/* `dying`: the process is about to stop, so the report matters more than what standard error has become. */
void compose_deliver(struct draft *draft, bool dying);
void compose_end(struct draft *draft);

/* A whole report that is one sentence; `message` may be NULL. */
void compose_message(enum report_event event, const char *message);

#endif
