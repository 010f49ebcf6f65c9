/* lock.h - every lock in libphase, in the order in which they may be taken.
 *
 * A thread passes through a lock that it holds. So fork handlers can allocate, and a signal handler that calls exit
 * from inside malloc does not hang. */
#ifndef OS_LOCK_H
#define OS_LOCK_H

#include "os/cpu.h"

enum { QUARANTINE_LOCKS = 4, HEAP_LOCKS = 16 };

enum lock_name {
    LOCK_STACKS,
    LOCK_METER,
    LOCK_QUARANTINE,
    LOCK_THREADS = LOCK_QUARANTINE + QUARANTINE_LOCKS,
    LOCK_SHARED_HEAP,
    LOCK_OWNERSHIP,                            /* which phase a block belongs to; one for each heap lock */
    LOCK_TABLES = LOCK_OWNERSHIP + HEAP_LOCKS, /* small cold tables */
    LOCK_HEAP,
    LOCK_STORE = LOCK_HEAP + HEAP_LOCKS,
    LOCK_PAGES,
    LOCK_META,
    LOCK_REGIONS,
    LOCK_COUNT
};

struct lock {
    alignas(CACHE_LINE) uintptr_t holder; /* a thread pointer; the low bit says that others sleep */
    unsigned reentries;
};

void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

extern HIDDEN struct lock locks[LOCK_COUNT];

/* Whether this thread may take the lock without risk of a deadlock. */
bool lock_is_in_order(enum lock_name name);

INLINE void lock_take(enum lock_name name)
{
    ASSERT(lock_is_in_order(name));
    lock_acquire(&locks[name]);
}

INLINE void lock_drop(enum lock_name name)
{
    lock_release(&locks[name]);
}

INLINE bool lock_is_mine(const struct lock *lock)
{
    return (LOAD(lock->holder) & ~(uintptr_t)1) == cpu_thread_pointer();
}

/* Holding them all freezes every shared structure, for fork and for the leak scan. */
void lock_take_all(void);
void lock_drop_all(void);
/* True only in a signal handler that interrupted libphase. */
bool lock_any_is_mine(void);

#endif
