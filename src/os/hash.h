/* hash.h - uthash, on libphase's own memory. A failed add leaves hh.tbl NULL. */
#ifndef OS_HASH_H
#define OS_HASH_H

#include "os/meta.h"

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) meta_alloc(size)
#define uthash_free(memory, size) meta_free(memory, size)

#include <uthash.h>

#endif
