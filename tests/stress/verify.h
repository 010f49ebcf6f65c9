/* verify.h - the heap's invariants, for tests. verify.c is linked with the library's own objects. */
#ifndef TESTS_STRESS_VERIFY_H
#define TESTS_STRESS_VERIFY_H

#include <stdbool.h>

/* Each thread calls this, and then stays out of the heap until verify_heaps has returned. */
__attribute__((visibility("default"))) void verify_prepare_thread(void);
/* Checks the page heap, and every heap that has a span of the program's. */
__attribute__((visibility("default"))) bool verify_heaps(void);

#endif
