/* pool.h - pools, for the allocator value that stands for one. */
#ifndef PHASE_POOL_H
#define PHASE_POOL_H

#include "phase/state.h"

void *pool_get(struct phase_pool *pool, struct caller caller);
void pool_put(struct phase_pool *pool, void *object, struct caller caller);
bool pool_fits(const struct phase_pool *pool, size_t size, size_t alignment);

#endif
