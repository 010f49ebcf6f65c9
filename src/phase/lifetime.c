#include "phase/lifetime.h"

#include "check/fault.h"
#include "check/leaks.h"
#include "check/quarantine.h"
#include "check/settings.h"
#include "phase/bump.h"
#include "phase/exceptions.h"
#include "phase/handover.h"
#include "phase/meter.h"
#include "phase/ownership.h"
#include "phase/placement.h"
#include "phase/route.h"
#include "phase/thread.h"
#include "stack/names.h"

#include <errno.h>

enum ending { END, DISCARD, RESET };

COLD void phase_misuse(const struct phase *phase, struct caller caller, const char *call, const char *problem)
{
    struct fault fault = {.event = REPORT_MISUSE, .caller = caller};
    if (phase->seal == phase_seal_for(phase) || phase->seal == phase_spent_seal_for(phase)) {
        fault.phase = phase->name;
        fault.block = (struct history){.allocated = phase->origin, .freed = phase->ended};
    }
    fault_report(&fault, "%s was given a phase that %s", call, problem);
    fault_stop();
}

bool phase_is_usable(const struct phase *phase, struct caller caller, const char *call)
{
    if (unlikely(!phase || phase->seal != phase_seal_for(phase))) {
        if (phase)
            phase_misuse(phase, caller, call, "has already ended, or was never one");
        return false;
    }
    const struct thread *holder = LOAD(phase->holder);
    if (likely(!holder || holder == locals.thread))
        return true;
    phase_misuse(phase, caller, call, "another thread is in; that thread must call phase_leave first");
    return false;
}

static void retag_handle(struct phase *phase, uint32_t origin)
{
    struct block block;
    if (block_find(phase, &block))
        block_retag(block, origin, SLOT_TRACED);
}

static void free_handle(struct heap *self, struct phase *phase)
{
    struct block block;
    if (!phase || !block_find_live(phase, &block))
        return;
    if (check_settings.debug)
        quarantine_add(self, block, phase->ended);
    else
        heap_free(self, block);
}

void lifetime_free_spent(struct thread *thread)
{
    for (size_t i = 0; i < SPENT_HANDLES; i++) {
        free_handle(thread->heap, thread->spent[i]);
        thread->spent[i] = NULL;
    }
}

/* A handle is exempt from limits and injected failures: a program that only marks must run as it would without them. */
static struct phase *new_handle(struct thread *thread, uint32_t origin)
{
    struct block block;
    struct phase *phase = thread->spent[thread->spent_next];
    thread->spent[thread->spent_next] = NULL;
    if (phase && likely(!check_settings.debug)) {
        retag_handle(phase, origin);
        return phase;
    }
    free_handle(thread->heap, phase);
    bool placed = route_place(thread->heap, &(struct order){.size = sizeof *phase, .alignment = MIN_ALIGNMENT}, &block);
    return placed ? block_tag(block, sizeof *phase, origin) : NULL;
}

static void spend_handle(struct thread *thread, struct phase *phase)
{
    static uint32_t spent_origin;
    if (unlikely(!LOAD(spent_origin)))
        STORE(spent_origin, origin_add_flags(0, ORIGIN_OWN));
    retag_handle(phase, LOAD(spent_origin));
    if (!thread) {
        free_handle(NULL, phase);
        return;
    }
    free_handle(thread->heap, thread->spent[thread->spent_next]);
    thread->spent[thread->spent_next] = phase;
    thread->spent_next = (thread->spent_next + 1) % SPENT_HANDLES;
}

/* Puts the phase's name on its handle and chunks, for reports. Most phases never need that, so they do not pay. */
static void sign(struct phase *phase)
{
    struct labels labels = origin_labels(phase->origin);
    if (phase->in_buffer || labels.flags & ORIGIN_ARENA)
        return;
    labels.name = phase->name;
    labels.flags |= ORIGIN_ARENA;
    phase->origin = origin_relabel(phase->origin, labels);
    retag_handle(phase, phase->origin);
}

static struct phase *open_phase(const char *name, struct caller caller)
{
    struct thread *thread = thread_get();
    uint32_t origin = check_settings.stacks ? capture(caller, CAPTURE_ALLOCATION) : capture_context();
    struct phase *phase = thread ? new_handle(thread, origin) : NULL;
    if (!phase) {
        errno = ENOMEM;
        return NULL;
    }
    phase_init(phase);
    phase->origin = origin;
    phase->name = name_intern(name);
    if (unlikely(!LOAD(leaks_phases_in_use)))
        STORE(leaks_phases_in_use, true);
    return phase;
}

struct phase *lifetime_open(const char *name, struct caller caller)
{
    struct phase *phase = open_phase(name, caller);
    if (phase)
        sign(phase);
    return phase;
}

static void set_holder(struct phase *phase, struct thread *thread)
{
    STORE(phase->holder, thread);
    if (phase->blocks)
        STORE(phase->blocks->heap.holder, thread ? thread->heap : NULL);
}

/* Puts a phase that no thread holds, and those that were left inside it, on this thread's stack. */
static void push(struct phase *phase)
{
    phase->below = locals.top;
    phase->target_before = locals.target;
    locals.top = phase->innermost ? phase->innermost : phase;
    locals.target = phase->innermost ? phase->inner_target : phase;
    phase->innermost = phase->inner_target = NULL;
    for (struct phase *member = locals.top; member != phase->below; member = member->below)
        set_holder(member, locals.thread);
}

static void lift_off(struct phase *phase)
{
    struct phase *innermost = locals.top, *target = locals.target;
    locals.top = phase->below;
    locals.target = phase->target_before;
    phase->below = NULL;
    for (struct phase *member = innermost; member; member = member->below)
        set_holder(member, NULL);
    /* Whatever still has a holder stays behind, and may end before these do. */
    for (struct phase *member = innermost; member; member = member->below) {
        if (member->target_before && member->target_before->holder)
            member->target_before = NULL;
        if (member->enclosing && member->enclosing->holder && member->meter.on)
            meter_detach(member);
        else if (member->enclosing && member->enclosing->holder)
            member->enclosing = NULL;
    }
    if (innermost != phase) {
        phase->innermost = innermost;
        phase->inner_target = target && !target->holder ? target : NULL;
    }
}

static void finish(struct phase *phase, enum ending ending, struct caller caller);

/* Ends the phases above `floor` that were begun, and leaves those that were entered. */
static void unwind_to(const struct phase *floor, struct caller caller)
{
    while (locals.top != floor) {
        if (locals.top->entered)
            lift_off(locals.top);
        else
            finish(locals.top, END, caller);
    }
}

static void close_handle(struct phase *phase, struct caller caller)
{
    if (phase->holder) {
        locals.top = phase->below;
        locals.target = phase->target_before;
    }
    if (phase->blocks)
        phase_heap_release(phase->blocks, locals.thread);
    if (phase->chunk)
        bump_free_chunks(phase, caller);
    if (phase == locals.temp || phase == locals.task)
        *(phase == locals.temp ? &locals.temp : &locals.task) = NULL;
    phase->seal = phase_spent_seal_for(phase);
    phase->cursor = (struct phase_cursor){0};
    phase->cleanups = NULL;
    phase->below = phase->target_before = phase->enclosing = NULL;
    phase->meter.summary = NULL;
    phase->ended = check_settings.stacks ? capture(caller, CAPTURE_FREE) : 0;
    if (!phase->in_buffer)
        spend_handle(locals.thread, phase);
}

static void finish(struct phase *phase, enum ending ending, struct caller caller)
{
    /* An arena that has malloc's blocks, or phases left inside it, is dealt with on this thread's stack. */
    bool borrowed = !phase->holder && (phase->blocks || phase->innermost) && thread_get();
    if (borrowed)
        push(phase);
    if (phase->holder && locals.top != phase)
        unwind_to(phase, caller);
    if (phase->cleanups) {
        thread_refresh();
        bump_run_cleanups(phase, 0);
        if (phase->holder)
            unwind_to(phase, caller);
    }
    if (ending != END) {
        name_note_discarding(phase->name);
        if (unlikely(locals.has_thrown) && phase->blocks)
            exceptions_keep_held(phase->blocks);
        if (unlikely(check_settings.debug))
            handover_find_escapes(phase, caller);
    }
    if (phase->blocks && phase->holder)
        handover_blocks(phase, ending != END, caller);
    if (unlikely(phase->has_lent) && ending == END)
        bump_abandon(phase);
    else if (phase->chunk && (ending == RESET || phase->meter.on || phase->in_buffer))
        bump_rewind(phase, 0, 0, caller);
    if (ending != RESET) {
        close_handle(phase, caller);
    } else {
        phase->resets++;
        if (borrowed)
            lift_off(phase);
    }
}

/* Whether the phase, or one that would end with it, is running its clean-ups. */
static bool is_closing(const struct phase *phase)
{
    for (const struct phase *inner = phase->holder ? locals.top : phase; inner != phase; inner = inner->below)
        if (inner->closing)
            return true;
    return phase->closing;
}

static void finish_checked(struct phase *phase, enum ending ending, struct caller caller, const char *call)
{
    if (!phase_is_usable(phase, caller, call))
        return;
    /* Only the bottom one of the phases that were left together stands for them. */
    bool closing = is_closing(phase);
    if (unlikely(closing || (!phase->holder && phase->below))) {
        phase_misuse(phase, caller, call,
                     closing ? "is running its clean-ups, or those of a phase inside it"
                             : "is inside one that was left; enter that one first");
        return;
    }
    finish(phase, ending, caller);
    thread_refresh();
}

static struct phase *begin(const char *name, struct caller caller)
{
    placement_prepare();
    struct phase *phase = open_phase(name, caller);
    if (!phase)
        return NULL;
    if (unlikely(check_settings.usage))
        sign(phase);
    phase->enclosing = locals.target;
    if (phase->enclosing && phase->enclosing->meter.on)
        phase->meter = (struct meter){.on = true, .budget = SIZE_MAX};
    push(phase);
    if (locals.thread->spare_count) /* at hand, so the first malloc need not take the slow path */
        phase_heap_of(phase, locals.thread);
    thread_refresh();
    return phase;
}

struct phase *phase_begin(const char *name)
{
    return begin(name, CALLER());
}

struct phase *phase_begin_discarding_(const char *name)
{
    struct phase *phase = begin(name, CALLER());
    if (phase)
        name_note_discarding(phase->name);
    return phase;
}

void phase_end(struct phase *phase)
{
    finish_checked(phase, END, CALLER(), __func__);
}

void phase_discard(struct phase *phase)
{
    finish_checked(phase, DISCARD, CALLER(), __func__);
}

void phase_reset(struct phase *phase)
{
    finish_checked(phase, RESET, CALLER(), __func__);
}

struct phase *phase_current(void)
{
    return locals.target;
}

static bool is_on_this_thread(const struct phase *phase, struct caller caller, const char *call)
{
    if (!phase_is_usable(phase, caller, call))
        return false;
    if (!phase->holder)
        phase_misuse(phase, caller, call, "this thread is not in");
    return phase->holder;
}

struct phase *phase_switch(struct phase *phase)
{
    struct phase *before = locals.target;
    if (!phase || is_on_this_thread(phase, CALLER(), __func__)) {
        locals.target = phase;
        thread_refresh();
    }
    return before;
}

void phase_leave(struct phase *phase)
{
    if (is_on_this_thread(phase, CALLER(), __func__)) {
        sign(phase);
        lift_off(phase);
        thread_refresh();
    }
}

struct phase *phase_enter(struct phase *phase)
{
    struct thread *nobody = NULL;
    placement_prepare();
    if (!thread_get() || !phase_is_usable(phase, CALLER(), __func__))
        return NULL;
    if (phase->below || !COMPARE_EXCHANGE(phase->holder, &nobody, locals.thread)) {
        phase_misuse(phase, CALLER(), __func__, "is already entered, or is inside one that was left");
        return NULL;
    }
    phase->entered = true;
    push(phase);
    thread_refresh();
    return phase;
}

void lifetime_end_thread(void)
{
    unwind_to(NULL, CALLER());
    /* A clean-up of one may use the other. */
    while (locals.task || locals.temp)
        finish(locals.task ? locals.task : locals.temp, DISCARD, CALLER());
}

void phase_mark(const char *name)
{
    struct labels labels = origin_labels(capture_context());
    uint16_t id = name_intern(name);
    if (id == labels.name)
        return;
    labels.name = id;
    STORE(leaks_phases_in_use, true);
    capture_set_labels(labels);
}

long phase_report(void)
{
    struct vantage vantage;
    vantage_take(&vantage);
    struct leak_check check = {.vantage = &vantage};
    leaks_check(&check);
    return check.leaks;
}
