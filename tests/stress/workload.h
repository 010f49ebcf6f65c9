/* workload.h - threads that share a table of blocks, and mix every operation on blocks and phases at random.
 *
 * A model says which phase owns each block, so every block's contents can be checked until the moment that it must go.
 * The seed fixes each thread's choices, but not how the threads interleave. */
#ifndef TESTS_STRESS_WORKLOAD_H
#define TESTS_STRESS_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whoever runs the workload supplies these. The stress test calls malloc; the unit tests call what lies under it. */

/* `alignment` is 0 or a power of two. `variant` is a random number, by which to choose among calls. */
void *host_allocate(size_t size, size_t alignment, bool zero, size_t variant);
void *host_resize(void *block, size_t size);
void host_free(void *block);
/* Called now and then, perhaps inside a phase. */
void host_disturb(size_t variant);

/* Starts the threads, checks the heap's invariants half way, and waits for them. A failed check ends the process. */
void workload_run_round(uint64_t seed);
/* For a child of fork: frees the blocks that no other thread was using. */
void workload_free_in_child(void);
/* Frees every block, and ends every phase. */
void workload_clean_up(void);

#endif
