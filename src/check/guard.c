#include "check/guard.h"

#include "check/fault.h"
#include "check/quarantine.h"
#include "heap/large.h"
#include "os/sys.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { USUAL_MAP_LIMIT = 65530, GUARDED_MAX = 1 << 18 };

static size_t budget, in_use, guarded, unguarded;

void guard_start(void)
{
    char text[32];
    size_t limit = 0;
    sys_read_file("/proc/sys/vm/max_map_count", text, sizeof text);
    for (const char *digit = text; *digit >= '0' && *digit <= '9'; digit++) /* libc has no locale yet */
        limit = limit * 10 + (size_t)(*digit - '0');
    budget = min_size((limit ? limit : USUAL_MAP_LIMIT) / 8 * 3, GUARDED_MAX); /* a quarter is left to the program */
}

static bool protect(char *start, size_t pages, int access)
{
    return SYSCALL(mprotect, start, pages * PAGE, access) == 0;
}

static bool take(struct heap *heap, size_t size, size_t alignment, bool zero, struct block *block)
{
    if (alignment > PAGE || size > PTRDIFF_MAX / 2)
        return false;
    size_t padded = align_up(max_size(size, 1), alignment);
    struct large_request request = {.size = padded + PAGE, .lead = -padded % PAGE, .zero = zero};
    if (!large_take(heap, &request, block))
        return false;
    if (protect(block_start(*block) + padded, 1, PROT_NONE))
        return block->span->guarded = true;
    large_free(block->span, NULL);
    STORE(budget, LOAD(in_use) / 8 * 7); /* the program needs more mappings than we left it */
    return false;
}

bool guard_take(struct heap *heap, size_t size, size_t alignment, bool zero, struct block *block)
{
    bool taken = LOAD(in_use) < LOAD(budget) && take(heap, size, alignment, zero, block);
    if (taken)
        FETCH_ADD(in_use, 1);
    FETCH_ADD(*(taken ? &guarded : &unguarded), 1);
    return taken;
}

void guard_seal(const struct span *span)
{
    protect(span->base, span->pages - 1, PROT_NONE);
}

bool guard_lift(struct span *span)
{
    if (!protect(span->base, span->pages, PROT_READ | PROT_WRITE))
        return false;
    span->guarded = false;
    FETCH_ADD(in_use, -1);
    return true;
}

bool guard_report_fault(const siginfo_t *info, const ucontext_t *context)
{
    const char *address = info->si_addr, *access = context_was_write(context) ? "wrote to" : "read";
    struct span *span = info->si_code > 0 && !lock_any_is_mine() ? pages_find(address) : NULL;
    if (!span || !span->guarded)
        return false;
    struct block block = block_at(span, 0);
    struct fault fault = {.event = REPORT_USE_AFTER_FREE, .address = block_start(block)};
    if (block_is_live(block)) {
        if (address < span->base + (span->pages - 1) * PAGE)
            return false; /* the program protected part of its own block */
        fault = fault_about(REPORT_OVERFLOW, block, (struct caller){0});
    } else {
        quarantine_history(block_start(block), &fault.block);
    }
    fault.interrupted = context;
    fault_report(&fault, "the program %s byte %td of the block%s", access, address - block_start(block),
                 fault.event == REPORT_OVERFLOW ? "" : " after it was freed");
    return true;
}

bool guard_describe(char *text, size_t size)
{
    snprintf(text, size, "guarded %zu of %zu blocks; the kernel's vm.max_map_count allows %zu at once", LOAD(guarded),
             LOAD(guarded) + LOAD(unguarded), LOAD(budget));
    return LOAD(unguarded);
}
