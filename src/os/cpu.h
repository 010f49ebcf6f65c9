/* cpu.h - all that depends on x86-64. */
#ifndef OS_CPU_H
#define OS_CPU_H

#include "os/base.h"

#include <emmintrin.h>
#include <string.h>
#include <ucontext.h>

enum { PAGE_SHIFT = 12, CACHE_LINE = 64, RED_ZONE = 128, STACK_ALIGNMENT = 16, SAVED_REGISTERS = 6 };
#define PAGE ((size_t)1 << PAGE_SHIFT)
#define HUGE_PAGE (2 * MIB)

#define CPU_UNWIND_LIBRARY "libunwind-x86_64.so.8"
#define CPU_UNWIND_FRAME_POINTER UNW_X86_64_RBP

INLINE long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    /* The number is loaded last, where context_syscall_number finds it. */
    __asm__ volatile("mov %[number], %%eax; syscall"
                     : "=a"(result)
                     : [number] "ri"((int)number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* The address of glibc's descriptor of this thread. It survives fork. */
INLINE uintptr_t cpu_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* A descriptor points at itself twice. */
INLINE bool cpu_is_thread_descriptor(uintptr_t address)
{
    const uintptr_t *words = (const uintptr_t *)address;
    return words[0] == address && words[2] == address;
}

/* Between the two lies the pointer to its table of thread-local blocks. */
enum { CPU_DESCRIPTOR_HEADER = 3 * sizeof(uintptr_t) };

INLINE void *cpu_thread_local_table(uintptr_t descriptor)
{
    return ((void *const *)descriptor)[1];
}

INLINE void cpu_relax(void)
{
    _mm_pause();
}

/* `bits` is not 0. The builtin returns an int, which costs an instruction to widen. */
INLINE size_t cpu_lowest_bit(uint64_t bits)
{
    size_t index;
    __asm__("rep bsf %1, %0" : "=r"(index) : "r"(bits) : "cc");
    return index;
}

/* Bit i is set when bytes[i] <= most, for 64 aligned bytes. */
INLINE uint64_t cpu_bytes_at_most(const uint8_t *bytes, uint8_t most)
{
    uint64_t found = 0;
#ifdef __SANITIZE_THREAD__ /* which cannot tell that a vector load reads each byte atomically */
    for (int i = 0; i < 64; i++)
        found |= (uint64_t)(LOAD_ACQUIRE(bytes[i]) <= most) << i;
#else
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        __m128i excess = _mm_subs_epu8(((const __m128i *)bytes)[i], _mm_set1_epi8((char)most));
        found |= (uint64_t)(unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) << 16 * i;
    }
    __atomic_signal_fence(__ATOMIC_ACQUIRE);
#endif
    return found;
}

/* Where a call came from: the slot that holds its return address, and the caller's frame pointer. It stays valid
 * across tail calls. */
struct caller {
    const uintptr_t *slot;
    uintptr_t frame_pointer;
};

#define CALLER() \
    ((struct caller){(const uintptr_t *)__builtin_frame_address(0) + 1, *(const uintptr_t *)__builtin_frame_address(0)})

/* The slot alone, which takes no frame to find. */
#define RETURN_SLOT() ((const uintptr_t *)__builtin_dwarf_cfa() - 1)

/* The registers that a callee preserves, and so the only ones that can hold a caller's pointers. */
INLINE void cpu_save_registers(uintptr_t (*saved)[SAVED_REGISTERS])
{
    __asm__ volatile("mov %%rbx, 0(%1); mov %%rbp, 8(%1); mov %%r12, 16(%1);"
                     "mov %%r13, 24(%1); mov %%r14, 32(%1); mov %%r15, 40(%1)"
                     : "=m"(*saved)
                     : "r"(saved));
}

/* Calls function(argument) with the stack pointer at `top`, which is 16-aligned. The frame pointer lets debuggers
 * find their way back. */
static NOINLINE __attribute__((unused)) void cpu_call_on_stack(void *top, void (*function)(void *), void *argument)
{
    void *frame = __builtin_frame_address(0);
    __asm__ volatile("mov %%rsp, %%rbx; mov %[top], %%rsp; call *%[function]; mov %%rbx, %%rsp"
                     : "+D"(argument), [top] "+S"(top), [function] "+d"(function), "+c"(frame)
                     :
                     : "rax", "rbx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
                       "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

/* Where a signal handler returns to. Unwinders know it by these very bytes, when they find no unwind data. */
#define CPU_DEFINE_SIGNAL_RETURN(name)                                                   \
    __asm__(".pushsection .text; nop; " #name ": movq $15, %rax; syscall; .popsection"); \
    HIDDEN void name(void)

/* What a signal interrupted. */
#define CONTEXT_PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define CONTEXT_SP(context) ((context)->uc_mcontext.gregs[REG_RSP])
#define CONTEXT_FRAME_POINTER(context) ((context)->uc_mcontext.gregs[REG_RBP])
#define CONTEXT_RESULT(context) ((context)->uc_mcontext.gregs[REG_RAX]) /* and a system call's number */

INLINE bool context_was_write(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_ERR] & 2;
}

enum { CPU_SYSCALL_ARGUMENTS = 6 };

INLINE greg_t *context_syscall_argument(ucontext_t *context, int index)
{
    static const int registers[CPU_SYSCALL_ARGUMENTS] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    return &context->uc_mcontext.gregs[registers[index]];
}

INLINE struct range context_general_registers(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct range){(uintptr_t)registers, (uintptr_t)&registers[REG_RIP]};
}

/* The vector registers, with the extended state whose size the kernel notes in the last words of the legacy area. */
INLINE struct range context_vector_registers(const ucontext_t *context)
{
    enum { NOTE = 464, NOTE_MAGIC = 0x46505853, LEGACY_SIZE = 512 };
    uintptr_t start = (uintptr_t)context->uc_mcontext.fpregs;
    if (!start)
        return (struct range){0, 0};
    const uint32_t *note = (const uint32_t *)(start + NOTE);
    return (struct range){start, start + (note[0] == NOTE_MAGIC ? note[4] : LEGACY_SIZE)};
}

enum { CPU_SYSCALL_LENGTH = 2, CPU_SYSCALL_LOOK_BACK = 40 };

INLINE bool cpu_follows_syscall(uintptr_t pc)
{
    return memcmp((const char *)pc - CPU_SYSCALL_LENGTH, "\x0f\x05", CPU_SYSCALL_LENGTH) == 0;
}

/* The seventh argument of the function that `pc` is in, if the code just before `pc` loads it into `target`; or -1. */
INLINE long cpu_seventh_argument(const uint8_t *pc, size_t look_back, int target, const uintptr_t *sp,
                                 const uintptr_t *frame)
{
    enum { PUSHES_MAX = 2, NEAR = 4 << 20, NUMBER_MAX = 1024 };
    const uint8_t by_frame[] = {0x48, 0x8b, 0x45 | target << 3, 16},
                  by_stack[] = {0x48, 0x8b, 0x44 | target << 3, 0x24};
    const uint8_t *load = memmem(pc - look_back, look_back, by_stack, sizeof by_stack);
    const uintptr_t *argument = load ? sp + load[sizeof by_stack] / sizeof *sp : frame + 2;
    if (!load &&
        !(memmem(pc - look_back, look_back, by_frame, sizeof by_frame) && (uintptr_t)frame - (uintptr_t)sp < PAGE))
        return -1;
    /* It lies just above a return address, and is a word further from `sp` for each push since the load. */
    for (size_t pushes = 0; pushes <= (load ? PUSHES_MAX : 0); pushes++, argument++)
        if (*argument < NUMBER_MAX && argument[-1] - (uintptr_t)pc + NEAR < 2 * (uintptr_t)NEAR)
            return (long)*argument;
    return -1;
}

/* Steps back over the instructions that reload arguments from the stack, which leave %eax alone. */
INLINE const uint8_t *cpu_before_reloads(const uint8_t *pc)
{
    enum { RELOADS_MAX = 6, MOVE = 0x8b, TARGET = 0x38, FROM_STACK = 0x44, FROM_FRAME = 0x45 };
    for (int i = 0; i < RELOADS_MAX; i++) {
        const uint8_t *move = pc[-2] == 0x24 ? pc - 4 : pc - 3;
        bool has_prefix = (move[-1] & 0xf3) == 0x40, is_high = has_prefix && move[-1] & 4;
        if (*move != MOVE || (move[1] & ~TARGET) != (pc[-2] == 0x24 ? FROM_STACK : FROM_FRAME) ||
            !(move[1] & TARGET || is_high))
            break;
        pc = move - has_prefix;
    }
    return pc;
}

/* The number of the system call that has just returned, which its result has overwritten; or -1. */
INLINE long context_syscall_number(const ucontext_t *context)
{
    enum { RAX = 0, RSI = 6, RETURN = 0xc3, TWO_MOVES = 8 };
    const uint8_t *pc = (const uint8_t *)CONTEXT_PC(context), *call = cpu_before_reloads(pc - CPU_SYSCALL_LENGTH);
    const uintptr_t *sp = (const uintptr_t *)CONTEXT_SP(context);
    const uintptr_t *frame = (const uintptr_t *)CONTEXT_FRAME_POINTER(context);
    if (call[-5] == 0xb8 && !call[-2] && !call[-1]) /* mov $number, %eax */
        return call[-4] | call[-3] << 8;
    if (call[-2] == 0x31 && call[-1] == 0xc0) /* xor %eax, %eax */
        return 0;
    /* From 2.41, glibc's blocking calls share one function, whose seventh argument is the number. It makes the call
     * itself, or through a leaf that does mov %rsi, %rax. */
    if (*pc == RETURN && memmem(pc - CPU_SYSCALL_LOOK_BACK, CPU_SYSCALL_LOOK_BACK, "\x48\x89\xf0", 3))
        return cpu_seventh_argument((const uint8_t *)*sp, CPU_SYSCALL_LOOK_BACK, RSI, sp + 1, frame);
    return cpu_seventh_argument(call, TWO_MOVES, RAX, sp, frame);
}

#endif
