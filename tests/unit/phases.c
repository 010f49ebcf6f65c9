/* The stress test's workload on the route, the phases and the heap, without the shim, so that the sanitizers can watch.
 * libphase is set up once in a process, so each configuration runs in a child. */
#include "unit.h"

#include "../stress/workload.h"
#include "check/settings.h"
#include "heap_base.h"
#include "phase/meter.h"
#include "phase/route.h"
#include "phase/thread.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 8 };

static void *or_no_memory(void *block)
{
    if (!block)
        errno = ENOMEM;
    return block;
}

static NOINLINE void *allocate(size_t size, size_t alignment, bool zero)
{
    struct order order = {
        .size = size, .alignment = max_size(alignment, MIN_ALIGNMENT), .zero = zero, .caller = CALLER()};
    /* The thread must end in glibc's first round of destructors: the sanitizers take themselves apart in the last. */
    locals.exit_rounds = PTHREAD_DESTRUCTOR_ITERATIONS - 1;
    order.origin = capture(order.caller, CAPTURE_ALLOCATION);
    return route_allocate(&order);
}

/* From two call sites, which can be placed differently. */
void *host_allocate(size_t size, size_t alignment, bool zero, size_t variant)
{
    return or_no_memory(variant % 8 ? allocate(size, alignment, zero) : allocate(size, max_size(alignment, 1), zero));
}

NOINLINE void *host_resize(void *pointer, size_t size)
{
    struct block block;
    struct order order = {.size = size, .alignment = MIN_ALIGNMENT, .caller = CALLER()};
    if (!block_find_live(pointer, &block))
        abort();
    order.origin = capture(order.caller, CAPTURE_ALLOCATION);
    return or_no_memory(route_resize(block, &order));
}

NOINLINE void host_free(void *pointer)
{
    route_free_outside(pointer, CALLER());
}

void host_disturb(size_t variant)
{
    thread_trim();
    if (variant % 2)
        pages_trim();
    else
        phase_mark(variant % 4 ? "odd" : "even");
}

static void run_workload(void (*configure)(void))
{
    uint64_t seed = unit_seed();
    int status;
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        check_settings.stacks = true;
        capture_start(1, 1);
        pages_start(unit_heap_base());
        threads_start();
        configure();
        for (uint64_t round = 0; round < ROUNDS; round++)
            workload_run_round(seed * ROUNDS + round);
        workload_clean_up();
        exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void as_pool(void) {}

static void as_arena(void)
{
    heap_policy.bump = true;
}

static void as_metered(void)
{
    meter_heap_limit = 1024 * MIB;
    check_settings.usage = thread_policy.watch_all = true;
}

static void threads_share_blocks_and_phases(void **state)
{
    (void)state;
    run_workload(as_pool);
}

static void the_same_with_bump_placement(void **state)
{
    (void)state;
    run_workload(as_arena);
}

static void the_same_with_every_block_counted(void **state)
{
    (void)state;
    run_workload(as_metered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_blocks_and_phases),
        cmocka_unit_test(the_same_with_bump_placement),
        cmocka_unit_test(the_same_with_every_block_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
