#include "check/leaks.h"

#include "check/guard.h"
#include "check/scan/snapshot.h"
#include "check/settings.h"
#include "check/usage.h"
#include "heap/pages.h"
#include "os/hash.h"
#include "os/lock.h"
#include "os/sys.h"
#include "stack/capture.h"
#include "stack/names.h"

#include <stdlib.h>

enum { SURVIVORS_SHOWN_MAX = 10000 };

bool leaks_phases_in_use;

/* What a group of survivors came to in the last report. */
struct baseline {
    struct group_key key;
    uint64_t blocks, bytes;
    unsigned report_number;
    UT_hash_handle hh;
};

static struct baseline *baselines;
static unsigned reports_made;

static struct {
    long parent;        /* 0 in the first process */
    long first_session; /* that process's; 0 when its leader is outside the pid namespace, as in a container */
    bool leads_session, parent_led_session; /* the first as of this process's last fork */
    bool lost_threads;                      /* whose registers may have held the only pointer to a block */
} lineage;

void leaks_before_fork(void)
{
    if (sys_sandboxed || !check_settings.leaks)
        return;
    long session = SYSCALL(getsid, 0);
    if (!lineage.parent)
        lineage.first_session = session;
    lineage.leads_session = session == check_settings.pid;
}

void leaks_after_fork_in_child(bool had_other_threads)
{
    struct labels labels = origin_labels(capture_context());
    labels.generation = labels.generation % UINT8_MAX + 1;
    if (check_settings.leaks)
        capture_set_labels(labels);
    lineage.parent = check_settings.pid;
    lineage.parent_led_session = lineage.leads_session;
    lineage.lost_threads |= had_other_threads;
    baselines = NULL; /* the helper thread may have been changing them */
}

/* A daemon carries on its parent's work in a new session: as its leader, or as the child that the leader left behind.
 */
static bool is_daemon(void)
{
    long session = lineage.parent ? SYSCALL(getsid, 0) : lineage.first_session;
    return session != lineage.first_session && !lineage.lost_threads &&
           (session == check_settings.pid || (lineage.parent_led_session && SYSCALL(getppid) != lineage.parent));
}

struct survivor {
    const struct group *group;
    int64_t grown_blocks, grown_bytes;
};

static struct survivor measure_growth(const struct group *group)
{
    struct baseline *baseline;
    struct survivor survivor = {group, (int64_t)group->blocks, (int64_t)group->bytes};
    HASH_FIND(hh, baselines, &group->key, sizeof group->key, baseline);
    if (baseline && baseline->report_number == reports_made) {
        survivor.grown_blocks -= (int64_t)baseline->blocks;
        survivor.grown_bytes -= (int64_t)baseline->bytes;
    }
    if (!baseline && (baseline = meta_alloc(sizeof *baseline))) {
        baseline->key = group->key;
        HASH_ADD(hh, baselines, key, sizeof baseline->key, baseline);
    }
    if (baseline) {
        baseline->blocks = group->blocks;
        baseline->bytes = group->bytes;
        baseline->report_number = reports_made + 1;
    }
    return survivor;
}

static int most_grown_first(const void *a, const void *b)
{
    const struct survivor *left = a, *right = b;
    if (left->grown_bytes != right->grown_bytes)
        return left->grown_bytes < right->grown_bytes ? 1 : -1;
    return (left->group->bytes < right->group->bytes) - (left->group->bytes > right->group->bytes);
}

static struct report_record record_of(struct draft *draft, const struct group *group)
{
    return (struct report_record){.blocks = group->blocks,
                                  .bytes = group->bytes,
                                  .indirect_blocks = group->held_blocks,
                                  .indirect_bytes = group->held_bytes,
                                  .reachable = group->key.kind == GROUP_UNFREED,
                                  .phase = name_text(group->key.name),
                                  .stack = check_settings.stacks ? compose_stack(draft, group->key.stack) : NULL};
}

static void add_groups(struct draft *draft, const struct vector *groups)
{
    struct vector ranked = {0};
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = (const struct group *)groups->items + i;
        if (group->key.kind == GROUP_SURVIVED) {
            struct survivor survivor = measure_growth(group);
            vector_append(&ranked, &survivor, sizeof survivor);
        } else {
            struct report_record record = record_of(draft, group);
            report_add(draft->report, REPORT_LEAKS, &record);
        }
    }
    struct survivor *survivors = ranked.items;
    if (ranked.count > SURVIVORS_SHOWN_MAX) {
        qsort(survivors, ranked.count, sizeof *survivors, most_grown_first);
        report_add_hint(draft->report, "survivors are shown for the 10000 stacks that grew the most");
    }
    for (size_t i = 0; i < min_size(ranked.count, SURVIVORS_SHOWN_MAX); i++) {
        struct report_record record = record_of(draft, survivors[i].group);
        record.grown_blocks = survivors[i].grown_blocks;
        record.grown_bytes = survivors[i].grown_bytes;
        report_add(draft->report, REPORT_SURVIVORS, &record);
    }
    reports_made++;
    vector_free(&ranked);
}

static bool has_leaks(const struct vector *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        if (((const struct group *)groups->items)[i].key.kind != GROUP_SURVIVED)
            return true;
    return false;
}

/* Returns whether there is one that the user must see even in a clean run. */
static bool add_caveats(struct draft *draft)
{
    char guarded[160];
    bool partly_guarded = check_settings.guard && guard_describe(guarded, sizeof guarded);
    if (check_settings.guard)
        report_add_hint(draft->report, guarded);
    if (!check_settings.leaks)
        report_add_hint(draft->report, "PHASE_LEAKS=off: lost blocks were not looked for");
    if (origins_ran_short())
        report_add_hint(draft->report, "the table of stacks is full, so the newer stacks are shorter");
    if (check_settings.unwinder_failure)
        report_add_hint(draft->report, check_settings.unwinder_failure);
    return partly_guarded;
}

static void write_report(struct leak_check *check, const struct census *census)
{
    struct draft draft;
    bool wanted = !check->only_if_leaks || census->failure;
    compose_begin(&draft,
                  census->failure  ? REPORT_UNCHECKED
                  : check->at_exit ? REPORT_EXIT
                                   : REPORT_LIVE,
                  census->live);
    if (draft.report && census->failure) {
        report_set_message(draft.report, census->failure);
    } else if (draft.report) {
        report_set_message(draft.report, check->message);
        add_groups(&draft, &census->groups);
        if (check_settings.usage)
            usage_report(&draft);
        wanted |= add_caveats(&draft);
    }
    compose_finish(&draft);
    if (!census->failure)
        check->leaks = draft.report ? (long)report_count(draft.report, REPORT_LEAKS) : has_leaks(&census->groups);
    if (wanted || check->leaks)
        compose_deliver(&draft, false);
    size_t length;
    char *copy = check->copy_to && draft.report ? report_render_json(draft.report, &length) : NULL;
    if (copy)
        check->copy_to(copy, length, check->argument);
    free(copy);
    compose_end(&draft);
}

static void run_check(void *argument)
{
    struct leak_check *check = argument;
    struct census census = {.failure = "the process put itself under a seccomp filter"};
    struct census_request request = {
        .at_exit = check->at_exit,
        .find_lost = check_settings.leaks,
        .list_unfreed = check_settings.all_unfreed,
        .list_survivors = !check->at_exit || LOAD(leaks_phases_in_use),
        .count_live = !check->only_if_leaks,
    };
    if (!sys_sandboxed) {
        capture_note_loader(); /* so that frames in a module unloaded since the last dlopen say so */
        request.inherited_too = is_daemon();
        snapshot_census(&census, check->vantage, &request);
    }
    check->leaks = census.failure ? -1 : 0;
    bool silent =
        check->only_if_leaks && (census.failure ? sys_sandboxed : !has_leaks(&census.groups) && !check_settings.guard);
    if (!silent)
        write_report(check, &census);
    vector_free(&census.groups);
}

static bool program_has_allocated(void)
{
    lock_take(LOCK_PAGES);
    struct span *span = pages_next(NULL);
    while (span && span->own)
        span = pages_next(span);
    lock_drop(LOCK_PAGES);
    return span;
}

void leaks_check(struct leak_check *check)
{
    /* Many short programs never allocate. */
    check->leaks = 0;
    if (!check->only_if_leaks || program_has_allocated())
        own_run(run_check, check);
}
