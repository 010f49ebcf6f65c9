#include "os/descriptor.h"

#include "os/sys.h"

#include <dlfcn.h>

/* A descriptor ends its thread's stack, within this distance. */
#define DESCRIPTOR_REACH (2 * PAGE)
enum { THREADS_MAX = 1 << 22 };

struct link {
    const struct link *next, *previous;
};

/* The entry before the first holds the count, and the first a version. */
struct thread_local_entry {
    uintptr_t address, to_free;
};

static const struct link *used_stacks, *spare_stacks;
static size_t link_offset;

static size_t published_offset(const char *name)
{
    const struct {
        uint32_t bits, count, offset;
    } *field = dlsym(RTLD_DEFAULT, name);
    return field ? field->offset : 0;
}

void descriptors_start(void)
{
    const char *loader = dlsym(RTLD_DEFAULT, "_rtld_global");
    size_t used = published_offset("_thread_db_rtld_global__dl_stack_used");
    link_offset = published_offset("_thread_db_pthread_list");
    if (!loader || !used || !link_offset)
        return;
    used_stacks = (const struct link *)(loader + used);
    spare_stacks = used_stacks + 2; /* after the list of threads on the program's own stacks */
}

/* glibc changes a list in an order that keeps it whole going forwards, since it must survive fork. */
static void each_in(const struct link *list, void (*visit)(uintptr_t, bool, void *), void *context)
{
    size_t count = 0;
    for (const struct link *link = list ? list->next : NULL; link != list && count++ < THREADS_MAX; link = link->next) {
        uintptr_t descriptor = (uintptr_t)link - link_offset;
        if (!sys_readable(descriptor) || !cpu_is_thread_descriptor(descriptor))
            return;
        visit(descriptor, list == spare_stacks, context);
    }
}

void descriptors_each(void (*visit)(uintptr_t, bool, void *), void *context)
{
    each_in(used_stacks, visit, context);
    each_in(spare_stacks, visit, context);
}

/* The descriptor notes the start and the size side by side. */
struct range descriptor_stack(uintptr_t descriptor)
{
    const uintptr_t *words = (const uintptr_t *)descriptor;
    for (size_t i = 0; i < PAGE / 2 / sizeof *words; i++) {
        if ((i == 0 || (uintptr_t)&words[i + 1] % PAGE == 0) && !sys_readable((uintptr_t)&words[i + 1]))
            break;
        /* A size is smaller than an address: the thread's id and the pointer after it would pass the other tests. */
        if (words[i + 1] < words[i] && words[i] + PAGE < descriptor && words[i + 1] >= 2 * PAGE &&
            words[i] + words[i + 1] - descriptor < DESCRIPTOR_REACH)
            return (struct range){words[i], words[i] + words[i + 1]};
    }
    return (struct range){0, 0};
}

static void forget_thread_locals(uintptr_t descriptor, bool spare, void *argument)
{
    (void)spare;
    size_t (**live_size)(const void *) = argument;
    struct thread_local_entry *table = cpu_thread_local_table(descriptor);
    size_t entries = (*live_size)(table - 1) / sizeof *table;
    if (!entries || table[-1].address != entries - 2) /* the thread was moving it */
        return;
    for (size_t i = 1; i < entries - 1; i++)
        if (table[i].to_free) /* or the page would be copied */
            table[i].to_free = 0;
}

void descriptors_after_fork_in_child(size_t (*live_size)(const void *))
{
    each_in(spare_stacks, forget_thread_locals, &live_size);
}
