#include "check/scan/roots.h"

#include "os/descriptor.h"
#include "os/loader.h"
#include "os/lock.h"
#include "os/region.h"
#include "os/sys.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#define PRESENT ((uint64_t)1 << 63)
#define SWAPPED ((uint64_t)1 << 62)
#define FILE_PAGE ((uint64_t)1 << 61)
enum { BATCH = 2048 };

extern void *__libc_stack_end;

static struct vector registered;

void roots_register(struct range range)
{
    lock_take(LOCK_TABLES);
    vector_append(&registered, &range, sizeof range);
    lock_drop(LOCK_TABLES);
}

void roots_unregister(struct range range)
{
    lock_take(LOCK_TABLES);
    struct range *all = registered.items;
    for (size_t i = 0; i < registered.count; i++) {
        if (all[i].start == range.start && all[i].end == range.end) {
            all[i] = all[--registered.count];
            break;
        }
    }
    lock_drop(LOCK_TABLES);
}

/* Sets wanted[i] for the pages that may hold something that the program wrote. */
static void find_written(const struct roots *roots, uintptr_t start, size_t pages, bool shared, uint8_t *wanted)
{
    uint64_t entries[BATCH];
    size_t bytes = pages * sizeof *entries;
    memset(entries, 0, bytes);
    if (!shared && SYSCALL(pread64, roots->page_table, entries, bytes, start / PAGE * sizeof *entries) == (long)bytes) {
        for (size_t i = 0; i < pages; i++)
            wanted[i] = entries[i] & (PRESENT | SWAPPED) && !(entries[i] & FILE_PAGE);
    } else if (roots->may_swap || !sys_allows_mincore() || SYSCALL(mincore, start, pages * PAGE, wanted) != 0) {
        memset(wanted, 1, pages);
    }
}

enum memory { HEAP_BLOCK, PRIVATE, SHARED };

static void each_written(const struct roots *roots, struct range range, enum memory memory, range_visitor *visit,
                         void *context)
{
    uint8_t wanted[BATCH] = {0};
    for (uintptr_t start = align_down(range.start, PAGE); start < range.end; start += BATCH * PAGE) {
        size_t pages = min_size(align_up(range.end - start, PAGE) / PAGE, BATCH);
        find_written(roots, start, pages, memory == SHARED, wanted);
        for (size_t i = 0; i < pages; i++) {
            uintptr_t page = start + i * PAGE;
            /* Marking maps memory of its own, perhaps where the list of mappings shows something older. */
            if (wanted[i] & 1 && (memory != PRIVATE || !region_overlaps((struct range){page, page + PAGE})) &&
                sys_readable(page))
                visit((struct range){max_size(page, range.start), min_size(page + PAGE, range.end)}, context);
        }
    }
}

void roots_each_written(const struct roots *roots, struct range range, range_visitor *visit, void *context)
{
    each_written(roots, range, HEAP_BLOCK, visit, context);
}

static int by_start(const void *a, const void *b)
{
    return ((const struct range *)a)->start > ((const struct range *)b)->start ? 1 : -1;
}

static void exclude(struct roots *roots, struct range range)
{
    /* If memory runs out we only scan too much. */
    if (range.start < range.end)
        vector_insert(&roots->excluded, &range, sizeof range, by_start);
}

/* What makecontext puts at the base of a coroutine's stack. */
static NOINLINE uintptr_t coroutine_return_address(void)
{
    uintptr_t stack[16] = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, abort, 0);
    return *(const uintptr_t *)CONTEXT_SP(&context);
}

static void clear_if_found(struct range range, void *argument)
{
    uintptr_t *sought = argument;
    for (uintptr_t at = align_up(range.start, sizeof at); *sought && at + sizeof at <= range.end; at += sizeof at)
        if (*(const uintptr_t *)at == *sought)
            *sought = 0;
}

/* A thread may be running on a local array, as a signal stack or a coroutine's. Then live frames lie below it. */
static NOINLINE bool may_be_on_inner_stack(const struct roots *roots, struct range live, const stack_t *alternate)
{
    uintptr_t sought = coroutine_return_address();
    roots_each_written(roots, live, clear_if_found, &sought);
    return !sought || live.start - (uintptr_t)alternate->ss_sp < alternate->ss_size;
}

static void exclude_below(struct roots *roots, uintptr_t sp, uintptr_t descriptor, const stack_t *alternate)
{
    const struct mapping *mapping = maps_find(&roots->maps, sp);
    bool is_first = mapping && strcmp(mapping->name, "[stack]") == 0;
    struct range stack = is_first ? mapping->range : (struct range){descriptor_stack(descriptor).start, descriptor};
    if (!stack.start || !range_holds(stack, sp)) /* it is on a stack of the program's making */
        return;
    if (roots->without_stacks)
        exclude(roots, (struct range){stack.start, stack.end - (is_first ? 0 : loader_static_tls_size())});
    else if (!may_be_on_inner_stack(roots, (struct range){sp, stack.end}, alternate))
        exclude(roots, (struct range){stack.start, sp});
}

static bool is_running(const struct roots *roots, uintptr_t descriptor)
{
    for (const struct stopped_thread *thread = roots->threads; thread; thread = thread->next)
        if (thread->descriptor == descriptor)
            return true;
    return descriptor == cpu_thread_pointer();
}

static void exclude_if_ended(uintptr_t descriptor, bool spare, void *roots)
{
    struct range stack = is_running(roots, descriptor) ? (struct range){0, 0} : descriptor_stack(descriptor);
    if (!stack.start)
        return;
    exclude(roots, (struct range){stack.start, descriptor});
    /* Until it is spare, the descriptor holds the argument of a thread about to start, or the result of one not yet
     * joined. */
    if (spare)
        exclude(roots, (struct range){descriptor + CPU_DESCRIPTOR_HEADER, stack.end});
}

/* After pthread_exit on the main thread, only the arguments and the environment on its stack are still alive. */
static void exclude_if_main_ended(struct roots *roots)
{
    int main_id = (int)SYSCALL(getpid);
    for (const struct stopped_thread *thread = roots->threads; thread; thread = thread->next)
        if (thread->id == main_id)
            return;
    if (SYSCALL(gettid) != main_id)
        exclude_below(roots, (uintptr_t)__libc_stack_end, cpu_thread_pointer(), &(stack_t){0});
}

static void exclude_dead_stacks(struct roots *roots)
{
    descriptors_each(exclude_if_ended, roots);
    for (const struct stopped_thread *thread = roots->threads; thread; thread = thread->next)
        exclude_below(roots, (uintptr_t)CONTEXT_SP(thread->context) - RED_ZONE, thread->descriptor,
                      &thread->context->uc_stack);
    exclude_below(roots, roots->vantage->sp, cpu_thread_pointer(), &roots->alternate);
    exclude_if_main_ended(roots);
}

const char *roots_open(struct roots *roots)
{
    struct sysinfo system = {.totalswap = 1};
    struct dl_find_object self;
    roots->excluded = (struct vector){0};
    roots->page_table = sys_open("/proc/thread-self/pagemap", O_RDONLY);
    SYSCALL(sigaltstack, NULL, &roots->alternate);
    SYSCALL(sysinfo, &system);
    roots->may_swap = system.totalswap != system.freeswap;
    if (!maps_read(&roots->maps))
        return "/proc/self/maps cannot be read";
    if (_dl_find_object(&registered, &self) == 0)
        exclude(roots, (struct range){(uintptr_t)self.dlfo_map_start, align_up((uintptr_t)self.dlfo_map_end, PAGE)});
    exclude_dead_stacks(roots);
    return NULL;
}

void roots_close(struct roots *roots)
{
    sys_close(roots->page_table);
    maps_free(&roots->maps);
    vector_free(&roots->excluded);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_root(const struct mapping *mapping)
{
    const char *name = mapping->name;
    bool memory = !*name || starts_with(name, "/dev/zero") || starts_with(name, "/dev/shm/") ||
                  starts_with(name, "/memfd:") || starts_with(name, "/SYSV") || starts_with(name, "/anon_hugepage") ||
                  starts_with(name, "[anon:") || starts_with(name, "[anon_shmem:");
    if (!mapping->readable || mapping->shared)
        return mapping->readable && memory;
    /* Reading a device can have effects, and nobody writes pointers into a library's code. */
    return memory ||
           (!starts_with(name, "/dev/") && !starts_with(name, "[v") && (mapping->writable || !mapping->executable));
}

struct relay {
    range_visitor *visit;
    void *context;
};

/* A JIT puts pointers in instructions, at any alignment. Visitors read aligned words, so they get shifted copies. */
static void visit_code(struct range page, void *argument)
{
    const struct relay *relay = argument;
    alignas(uintptr_t) char copy[PAGE];
    size_t length = page.end - page.start;
    size_t readable = length + (sys_readable(page.end) ? sizeof(uintptr_t) : 0);
    for (size_t shift = 0; shift < min_size(sizeof(uintptr_t), length); shift++) {
        size_t size = min_size(length, readable - shift);
        memcpy(copy, (const char *)page.start + shift, size);
        relay->visit((struct range){(uintptr_t)copy, (uintptr_t)copy + size}, relay->context);
    }
}

static void each_mapping(const struct roots *roots, bool shared, range_visitor *visit, void *context)
{
    for (const struct mapping *mapping = roots->maps.list; mapping < roots->maps.list + roots->maps.count; mapping++) {
        if (mapping->shared != shared || !is_root(mapping))
            continue;
        bool code = mapping->executable && !roots->without_stacks; /* an escape is reported by its real address */
        for (struct range rest = mapping->range; rest.start < rest.end;) {
            struct range foreign = region_first_foreign(rest);
            for (struct range part = foreign; part.start < foreign.end; part = (struct range){part.end, foreign.end}) {
                part = range_first_gap(part, roots->excluded.items, roots->excluded.count);
                if (part.start < part.end)
                    each_written(roots, part, shared ? SHARED : PRIVATE, code ? visit_code : visit,
                                 code ? &(struct relay){visit, context} : context);
            }
            rest.start = foreign.end;
        }
    }
}

void roots_each_shared(const struct roots *roots, range_visitor *visit, void *context)
{
    each_mapping(roots, true, visit, context);
}

static struct range pointer_in(const stack_t *alternate)
{
    return (struct range){(uintptr_t)&alternate->ss_sp, (uintptr_t)(&alternate->ss_sp + 1)};
}

void roots_each_private(const struct roots *roots, range_visitor *visit, void *context)
{
    each_mapping(roots, false, visit, context);
    for (size_t i = 0; i < registered.count; i++)
        each_written(roots, ((const struct range *)registered.items)[i], SHARED, visit, context);
    if (roots->without_stacks)
        return;
    uintptr_t held = (uintptr_t)roots->held_by_kernel.items;
    visit((struct range){held, held + roots->held_by_kernel.count * sizeof held}, context);
    const uintptr_t *registers = roots->vantage->registers;
    visit((struct range){(uintptr_t)registers, (uintptr_t)(registers + SAVED_REGISTERS)}, context);
    visit(pointer_in(&roots->alternate), context);
    for (const struct stopped_thread *thread = roots->threads; thread; thread = thread->next) {
        visit(pointer_in(&thread->context->uc_stack), context);
        visit(context_general_registers(thread->context), context);
        visit(context_vector_registers(thread->context), context);
    }
}
