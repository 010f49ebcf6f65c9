/* base.h - the vocabulary that every layer shares. */
#ifndef OS_BASE_H
#define OS_BASE_H

#include <assert.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline, unused))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define EXPORT __attribute__((visibility("default")))
/* On the declaration of shared data, so that fast paths reach it without the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Atomic access to plain fields: most are shared on some paths and private on the fast ones. */
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE_RELEASE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELEASE)
#define FETCH_ADD(field, value) __atomic_fetch_add(&(field), (value), __ATOMIC_ACQ_REL)
#define EXCHANGE(field, value) __atomic_exchange_n(&(field), (value), __ATOMIC_ACQ_REL)
#define COMPARE_EXCHANGE(field, expected, value) \
    __atomic_compare_exchange_n(&(field), (expected), (value), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

/* Holds `pointer` in a register at this point. A leak scan may stop a thread at any instruction, and must find a
 * pointer to each block that is marked live. */
#define KEEP_VISIBLE(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")

/* For our own bugs, in test builds. The program's misuse gets a report in every build. */
#ifdef PHASE_ASSERTS
#define ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define ASSERT(condition) ((void)0)
#endif

struct range {
    uintptr_t start, end;
};

INLINE bool range_holds(struct range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

INLINE size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

INLINE size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* The first part of `range` that none of the sorted `holes` covers: empty, and at its end, when there is none. */
INLINE struct range range_first_gap(struct range range, const struct range *holes, size_t count)
{
    for (size_t i = 0; i < count && holes[i].start < range.end && range.start < range.end; i++) {
        if (holes[i].start > range.start)
            range.end = holes[i].start;
        else
            range.start = min_size(max_size(range.start, holes[i].end), range.end);
    }
    return range;
}

INLINE bool is_power_of_two(size_t value)
{
    return value && !(value & (value - 1));
}

INLINE size_t align_down(size_t value, size_t alignment)
{
    return value & -alignment;
}

INLINE size_t align_up(size_t value, size_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

INLINE unsigned floor_log2(size_t value)
{
    return 63 - (unsigned)__builtin_clzll(value);
}

INLINE unsigned ceil_log2(size_t value)
{
    return value <= 1 ? 0 : floor_log2(value - 1) + 1;
}

/* The lowest `count` bits, for 0 to 64. */
INLINE uint64_t low_bits(size_t count)
{
    return count >= 64 ? ~(uint64_t)0 : ((uint64_t)1 << count) - 1;
}

/* In registers: without -mpopcnt the builtin is a call into libgcc. */
INLINE unsigned count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/* Every bit of the result depends on every bit of `value`. */
INLINE uint64_t scramble(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

#endif
