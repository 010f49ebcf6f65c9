#include "check/canary.h"

#include "check/fault.h"
#include "os/lock.h"
#include "os/sys.h"

/* Neither is text, a small number or part of a valid pointer. */
enum { CANARY = 0xcb, POISON = 0xdf, CANARY_AFTER_MAX = 16 };

#define REPEATED(byte) ((uint64_t)(byte)*0x0101010101010101)

INLINE uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* How many leading bytes equal `fill`. */
INLINE size_t count_intact(const char *bytes, size_t size, uint8_t fill)
{
    if (likely(size >= 8)) {
        uint64_t first = word_at(bytes), last = word_at(bytes + size - 8);
        if (likely(first == REPEATED(fill) && last == first && size <= 16))
            return size;
    }
    size_t intact = 0;
    while (intact < size && (uint8_t)bytes[intact] == fill)
        intact++;
    return intact;
}

INLINE size_t room_before(struct block block)
{
    return block.span->reciprocal ? CANARY_BEFORE
                                  : min_size((size_t)(block_start(block) - block.span->base), CANARY_BEFORE);
}

INLINE size_t room_after(struct block block, size_t size)
{
    size_t reserved = block.span->reciprocal ? CANARY_BEFORE : block.span->guarded ? PAGE : 0;
    return min_size(block.span->slot_size - reserved - size, CANARY_AFTER_MAX);
}

INLINE void fill(char *bytes, size_t size, uint8_t byte)
{
    if (size - 8 > 8) {
        memset(bytes, byte, size);
        return;
    }
    memset(bytes, byte, 8);
    memset(bytes + size - 8, byte, 8);
}

void canary_write(struct block block, size_t size)
{
    char *start = block_start(block);
    size_t before = room_before(block), after = room_after(block, size);
    fill(start - before, before, CANARY);
    fill(start + size, after, CANARY);
}

/* The distance of the first damaged byte from the block's end, from 1 up; or from its start, from -1 down; or 0. */
INLINE ptrdiff_t find_damage(struct block block)
{
    size_t size = block_size(block), after = room_after(block, size), before = room_before(block);
    size_t intact = count_intact(block_start(block) + size, after, CANARY);
    if (unlikely(intact < after))
        return (ptrdiff_t)intact + 1;
    return (ptrdiff_t)count_intact(block_start(block) - before, before, CANARY) - (ptrdiff_t)before;
}

static COLD void report_damage(struct fault fault, ptrdiff_t damage)
{
    fault.event = damage > 0 ? REPORT_OVERFLOW : REPORT_UNDERFLOW;
    if (damage > 0) {
        fault.hint = "PHASE_STRATEGY=guard stops at the write itself, once it passes the next multiple of 16 bytes";
        fault_report(&fault, "the program wrote to byte %zu of the block", fault.block.size + (size_t)damage - 1);
    } else {
        fault_report(&fault, "the program wrote %td bytes before the block", -damage);
    }
    fault_stop();
}

void canary_check(struct block block, struct caller caller)
{
    ptrdiff_t damage = find_damage(block);
    if (unlikely(damage))
        report_damage(fault_about(REPORT_OVERFLOW, block, caller), damage);
}

struct finding {
    struct fault fault;
    ptrdiff_t damage;
};

static void inspect(struct block block, void *argument)
{
    struct finding *finding = argument;
    /* The program may have protected whole pages of a big block. */
    if (finding->damage ||
        (block.span->slot_size >= PAGE && !sys_readable((uintptr_t)block_start(block) + block_size(block))))
        return;
    finding->damage = find_damage(block);
    if (finding->damage)
        finding->fault = fault_about(REPORT_OVERFLOW, block, (struct caller){0});
}

void canary_check_all(void)
{
    struct finding finding = {0};
    lock_take_all(); /* no slot leaves the quarantine meanwhile, so none is reused under us */
    for (struct span *span = pages_next(NULL); span; span = pages_next(span))
        if (!span->own)
            span_each_live(span, inspect, &finding);
    lock_drop_all();
    if (finding.damage)
        report_damage(finding.fault, finding.damage);
}

void poison_write(void *start, size_t size)
{
    memset(start, POISON, size);
}

size_t poison_intact(const void *start, size_t size)
{
    const char *bytes = start;
    /* No branch on the size, which is hard to predict. */
    if (likely(size && (uint8_t)*bytes == POISON && memcmp(bytes, bytes + 1, size - 1) == 0))
        return size;
    return count_intact(start, size, POISON);
}
