#include "check/history.h"

#include "os/sys.h"

/* Unlocked: two frees that race for one entry can only spoil the history of each other's blocks. */
static struct {
    const void *start;
    struct history history;
} large[1024];
static unsigned large_count;

void history_write_large(const void *start, struct history history)
{
    unsigned at = LOAD(large_count) % COUNT_OF(large);
    STORE(large_count, at + 1);
    STORE(large[at].history.allocated, history.allocated);
    STORE(large[at].history.freed, history.freed);
    STORE(large[at].history.size, history.size);
    STORE_RELEASE(large[at].start, start);
}

static bool read_inside(const void *start, struct history *history)
{
    const uint64_t *words = start;
    if ((uintptr_t)start % 16 || !sys_readable((uintptr_t)start) ||
        (words[1] & ~low_bits(16)) != history_check(start, words[0]))
        return false;
    uint64_t origins = ~words[0];
    *history = (struct history){(uint32_t)origins, (uint32_t)(origins >> 32), words[1] & low_bits(16)};
    return true;
}

bool history_read(const void *start, struct history *history)
{
    if (read_inside(start, history))
        return true;
    for (unsigned age = 1, count = LOAD(large_count); age <= COUNT_OF(large); age++) {
        unsigned at = (count - age) % COUNT_OF(large);
        if (LOAD_ACQUIRE(large[at].start) == start) {
            *history = large[at].history;
            return true;
        }
    }
    return false;
}
