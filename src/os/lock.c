#include "os/lock.h"

#include "os/sys.h"

#include <sys/single_threaded.h>

enum { SLEEPERS = 1, SPINS = 100 };

struct lock locks[LOCK_COUNT];

static NOINLINE void wait_for(struct lock *lock, uintptr_t self)
{
    for (int spin = 0;; spin++) {
        uintptr_t seen = LOAD(lock->holder);
        if (!seen) {
            /* Whoever has slept cannot know that it was the only one. */
            if (COMPARE_EXCHANGE(lock->holder, &seen, spin > SPINS ? self | SLEEPERS : self))
                return;
        } else if (spin < SPINS) {
            cpu_relax();
        } else if (seen & SLEEPERS || COMPARE_EXCHANGE(lock->holder, &seen, seen | SLEEPERS)) {
            sys_wait(&lock->holder, (uint32_t)(seen | SLEEPERS), -1);
        }
    }
}

void lock_acquire(struct lock *lock)
{
    uintptr_t self = cpu_thread_pointer(), vacant = 0;
    if (unlikely(lock_is_mine(lock)))
        lock->reentries++;
    else if (__libc_single_threaded)
        STORE(lock->holder, self);
    else if (!COMPARE_EXCHANGE(lock->holder, &vacant, self))
        wait_for(lock, self);
}

void lock_release(struct lock *lock)
{
    if (unlikely(lock->reentries))
        lock->reentries--;
    else if (__libc_single_threaded)
        STORE_RELEASE(lock->holder, 0);
    else if (EXCHANGE(lock->holder, 0) & SLEEPERS)
        sys_wake(&lock->holder, 1);
}

void lock_take_all(void)
{
    for (int name = 0; name < LOCK_COUNT; name++)
        lock_take(name);
}

void lock_drop_all(void)
{
    for (int name = LOCK_COUNT; name-- > 0;)
        lock_drop(name);
}

static bool holds_any_from(int first)
{
    for (int name = first; name < LOCK_COUNT; name++)
        if (lock_is_mine(&locks[name]))
            return true;
    return false;
}

bool lock_is_in_order(enum lock_name name)
{
    return lock_is_mine(&locks[name]) || !holds_any_from(name);
}

bool lock_any_is_mine(void)
{
    return holds_any_from(0);
}
