/* epoll.h - the words that the kernel holds for the program's epoll sets.
 *
 * A server often keeps the only pointer to an idle connection there. */
#ifndef CHECK_SCAN_EPOLL_H
#define CHECK_SCAN_EPOLL_H

#include "os/meta.h"

/* Appends them, as uintptr_t. For a stopped world: a snapshot has not the program's descriptors. */
void epoll_collect_words(struct vector *words);

#endif
