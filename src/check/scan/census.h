/* census.h - sorts the heap's blocks into the groups that a report shows. For a stopped world, or a snapshot of one. */
#ifndef CHECK_SCAN_CENSUS_H
#define CHECK_SCAN_CENSUS_H

#include "check/compose.h"
#include "check/scan/roots.h"

enum group_kind { GROUP_LOST, GROUP_UNFREED, GROUP_SURVIVED };

struct group {
    struct group_key {
        uint32_t stack;
        uint16_t name, kind;
    } key;
    uint64_t blocks, bytes;
    uint64_t held_blocks, held_bytes; /* the part that only other lost blocks point to */
};

struct census_request {
    bool at_exit;
    bool find_lost, list_unfreed, list_survivors, count_live;
    bool inherited_too; /* report what the process had when it was forked */
    /* Called once shared memory has been read; may be NULL. */
    void (*may_resume)(void *argument);
    void *argument;
};

/* Plain data, but for the array, so that a snapshot can send it. `failure` is a literal. */
struct census {
    const char *failure;
    struct heap_totals live;
    struct vector groups;
};

void census_take(struct census *census, struct roots *roots, const struct census_request *request);

#endif
