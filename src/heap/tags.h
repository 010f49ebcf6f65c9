/* tags.h - what the heap knows about each slot, kept outside the block so that no stray write can reach it.
 *
 * A slot has a state byte and, in parallel arrays found by arithmetic on that byte's address, a 32-bit origin and a
 * 16-bit wide slack. An array that a configuration never writes never becomes resident.
 *
 * Slack is the slot's size minus the size asked for. */
#ifndef HEAP_TAGS_H
#define HEAP_TAGS_H

#include "os/base.h"

enum {
    /* Available to the span's owner. */
    SLOT_UNUSED,
    SLOT_FREED,
    SLOT_DISCARDED,
    /* Dead, but held by someone. */
    SLOT_CACHED,
    SLOT_RESTOCKED, /* discarded, and cached for the next phase */
    SLOT_QUARANTINED,
    SLOT_UNPINNED, /* was pinned; the phase that lists it will release it */
    /* Live: one of three kinds, plus the slack. */
    SLOT_PINNED = 0x40, /* listed by a phase, so free must not recycle it; has an origin */
    SLOT_BARE = 0x80,   /* its origin is 0, whatever the array holds */
    SLOT_TRACED = 0xc0,
    SLOT_KIND = 0xc0,
    SLOT_SLACK = 0x3f,
    SLOT_WIDE = SLOT_SLACK, /* the slack is in the wide array, or for a large block in its span */
};

INLINE bool slot_is_live(uint8_t state)
{
    return state >= SLOT_PINNED;
}

/* Live and not pinned. */
INLINE bool slot_is_plain(uint8_t state)
{
    return state >= SLOT_BARE;
}

INLINE bool slot_is_bare(uint8_t state)
{
    return (int8_t)state < (int8_t)SLOT_TRACED;
}

/* A chunk's second eighth holds states. Twice a state's offset is its wide slack, and four times is its origin. */
#define TAG_CHUNK (512 * KIB)
enum { TAG_GROUP = 64, TAGS_MAX = 4096 };

INLINE uint16_t *tag_wide(const uint8_t *state)
{
    return (uint16_t *)(state + (uintptr_t)state % TAG_CHUNK);
}

INLINE uint32_t *tag_origin(const uint8_t *state)
{
    return (uint32_t *)(state + 3 * ((uintptr_t)state % TAG_CHUNK));
}

/* All under LOCK_PAGES. States come in whole groups, all SLOT_UNUSED; `slots` is at most TAGS_MAX. */
uint8_t *tags_take(size_t slots);
void tags_give(uint8_t *states);
void tags_purge(void);

#endif
