#include "check/escape.h"

#include "check/fault.h"
#include "check/scan/mark.h"
#include "os/sys.h"

#include <dlfcn.h>
#include <link.h>

enum { ESCAPES_SHOWN_MAX = 32 };

struct escape {
    struct fault fault;
    uintptr_t place;
    const void *holder; /* the block that `place` is in, or NULL */
    size_t holder_size;
};

struct errand {
    const struct escape_search *search;
    const struct vantage *vantage;
};

struct searcher {
    const struct escape_search *search;
    struct marker marker;
    struct escape escapes[ESCAPES_SHOWN_MAX];
    size_t count;
};

static void search_range(struct range range, void *argument)
{
    struct searcher *searcher = argument;
    const struct escape_search *search = searcher->search;
    for (uintptr_t at = align_up(range.start, sizeof at); at + sizeof at <= range.end; at += sizeof at) {
        struct block target, holder;
        uintptr_t word = *(const uintptr_t *)at;
        if (!marker_find(&searcher->marker, word, &target) || *mark_of(target) != MARK_UNSEEN ||
            word - (uintptr_t)block_start(target) > block_size(target) || !search->is_doomed(target, search->phase) ||
            range_holds(search->bookkeeping, at))
            continue;
        *mark_of(target) = MARK_COUNTED;
        if (searcher->count++ >= ESCAPES_SHOWN_MAX)
            continue;
        bool held = marker_find(&searcher->marker, at, &holder);
        searcher->escapes[searcher->count - 1] =
            (struct escape){fault_about(REPORT_ESCAPE, target, search->caller), at, held ? block_start(holder) : NULL,
                            held ? block_size(holder) : 0};
    }
}

static void search_block(struct block block, void *argument)
{
    struct searcher *searcher = argument;
    if (!searcher->search->is_doomed(block, searcher->search->phase))
        marker_read_block(&searcher->marker, block, search_range, searcher);
}

static void report_escape(struct escape *escape, uint16_t name, size_t unshown)
{
    struct dl_find_object object;
    escape->fault.phase = name;
    escape->fault.hint = unshown ? "more blocks escaped than are shown"
                                 : "clear the pointer first, allocate the block outside the phase, or call phase_keep";
    if (escape->holder)
        fault_report(&escape->fault, "the live %zu-byte block at %p still points to it, at byte %zu",
                     escape->holder_size, escape->holder, escape->place - (uintptr_t)escape->holder);
    else if (_dl_find_object((void *)escape->place, &object) == 0)
        fault_report(&escape->fault, "a global still points to it, at offset %#zx in %s",
                     escape->place - object.dlfo_link_map->l_addr,
                     *object.dlfo_link_map->l_name ? object.dlfo_link_map->l_name : "the executable");
    else
        fault_report(&escape->fault, "thread-local or mapped memory still points to it, at %#zx", escape->place);
}

static void run_search(void *argument)
{
    const struct errand *errand = argument;
    struct searcher searcher = {.search = errand->search};
    struct roots roots = {.vantage = errand->vantage, .without_stacks = true};

    if (world_stop(&roots.threads))
        return;
    if (!roots_open(&roots)) {
        marker_open(&searcher.marker, &roots);
        if (!searcher.marker.exhausted) {
            roots_each_shared(&roots, search_range, &searcher);
            roots_each_private(&roots, search_range, &searcher);
            marker_each(&searcher.marker, MARK_UNSEEN, search_block, &searcher);
        }
        marker_close(&searcher.marker);
    }
    roots_close(&roots);
    world_resume();
    size_t shown = min_size(searcher.count, ESCAPES_SHOWN_MAX);
    for (size_t i = 0; i < shown; i++)
        report_escape(&searcher.escapes[i], searcher.search->name, searcher.count - shown);
}

void escape_search(const struct escape_search *search)
{
    struct vantage vantage;
    vantage_take(&vantage);
    if (!sys_sandboxed)
        own_run(run_search, &(struct errand){search, &vantage});
}
