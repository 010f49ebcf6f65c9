/* C++'s operator new and operator delete, under their mangled names.
 *
 * A program may replace the basic forms alone, and the standard then has every other form call its versions. So the
 * derived forms take the direct path only when all the basic ones are ours. */
#include "shim/fast.h"

#include "os/loader.h"

#include <dlfcn.h>
#include <stdlib.h>

EXPORT void *new_object(size_t size) __asm__("_Znwm");
EXPORT void *new_array(size_t size) __asm__("_Znam");
EXPORT void *new_aligned_object(size_t size, size_t alignment) __asm__("_ZnwmSt11align_val_t");
EXPORT void *new_aligned_array(size_t size, size_t alignment) __asm__("_ZnamSt11align_val_t");
EXPORT void delete_object(void *pointer) __asm__("_ZdlPv");
EXPORT void delete_array(void *pointer) __asm__("_ZdaPv");
EXPORT void delete_aligned_object(void *pointer, size_t alignment) __asm__("_ZdlPvSt11align_val_t");
EXPORT void delete_aligned_array(void *pointer, size_t alignment) __asm__("_ZdaPvSt11align_val_t");

static enum { UNKNOWN, ALL_OURS, REPLACED } basic_forms;

static COLD void examine_basic_forms(void)
{
    const void *const forms[] = {new_object,    new_array,    new_aligned_object,    new_aligned_array,
                                 delete_object, delete_array, delete_aligned_object, delete_aligned_array};
    struct dl_find_object self;
    bool ours = _dl_find_object(&basic_forms, &self) == 0;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        ours = ours && forms[i] >= self.dlfo_map_start && forms[i] < self.dlfo_map_end;
    STORE(basic_forms, ours ? ALL_OURS : REPLACED);
}

bool new_is_all_ours(void)
{
    if (unlikely(LOAD(basic_forms) == UNKNOWN))
        examine_basic_forms();
    return LOAD(basic_forms) == ALL_OURS;
}

/* The C++ runtime may have been opened privately, by a plugin of a C program. */
static COLD void *find_in_runtime(const char *name)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    struct thread_mode before = own_begin();
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !found && i < COUNT_OF(runtimes); i++) {
        void *runtime = loader_open(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        found = runtime ? dlsym(runtime, name) : NULL;
    }
    dlerror();
    own_end(before);
    return found;
}

typedef void new_handler(void);

static COLD new_handler *current_handler(void)
{
    new_handler *(*get_handler)(void) = find_in_runtime("_ZSt15get_new_handlerv");
    return get_handler ? get_handler() : NULL;
}

COLD void new_handle_failure(void)
{
    new_handler *handler = current_handler();
    if (!handler)
        handler = find_in_runtime("_ZSt17__throw_bad_allocv");
    (handler ? handler : abort)();
}

void *new_object(size_t size)
{
    return ALLOCATE(size, AS_NEW | AS_THROWING);
}

/* Out of line, so that new_array needs no frame. */
static NOINLINE void *new_array_if_unsure(size_t size)
{
    return new_is_all_ours() ? new_array(size) : new_object(size);
}

void *new_array(size_t size)
{
    if (unlikely(LOAD(basic_forms) != ALL_OURS))
        return new_array_if_unsure(size);
    return ALLOCATE(size, AS_NEW_ARRAY | AS_THROWING);
}

static size_t usable_alignment(size_t alignment)
{
    return (size_t)1 << min_size(ceil_log2(alignment), 63);
}

void *new_aligned_object(size_t size, size_t alignment)
{
    return allocate_aligned(size, AS_NEW | AS_THROWING, CALLER(), usable_alignment(alignment));
}

void *new_aligned_array(size_t size, size_t alignment)
{
    if (!new_is_all_ours())
        return new_aligned_object(size, alignment);
    return allocate_aligned(size, AS_NEW_ARRAY | AS_THROWING, CALLER(), usable_alignment(alignment));
}

/* A replacement or a new-handler may throw, which C cannot catch. The runtime's own form does that: it calls the
 * throwing form inside a try block. */
static void *new_or_null(const char *name, void **runtime_form, size_t size, size_t alignment, unsigned form,
                         struct caller caller)
{
    void *block = new_is_all_ours() ? allocate_aligned(size, form, caller, usable_alignment(alignment)) : NULL;
    if (block || (new_is_all_ours() && !current_handler()))
        return block;
    if (!LOAD(*runtime_form))
        STORE(*runtime_form, find_in_runtime(name));
    void *(*catching)(size_t, size_t, const void *) = LOAD(*runtime_form);
    /* The tag is never read, so the unaligned forms may get an alignment in its place. */
    if (catching)
        return catching(size, alignment, name);
    return new_is_all_ours() ? NULL : alignment ? new_aligned_object(size, alignment) : new_object(size);
}

#define NOTHROW_NEW(function, name, parameters, alignment, form)                  \
    EXPORT void *function parameters __asm__(name);                               \
    void *function parameters                                                     \
    {                                                                             \
        static void *runtime_form;                                                \
        return new_or_null(name, &runtime_form, size, alignment, form, CALLER()); \
    }

NOTHROW_NEW(nothrow_object, "_ZnwmRKSt9nothrow_t", (size_t size), 0, AS_NEW)
NOTHROW_NEW(nothrow_array, "_ZnamRKSt9nothrow_t", (size_t size), 0, AS_NEW_ARRAY)
NOTHROW_NEW(nothrow_aligned_object, "_ZnwmSt11align_val_tRKSt9nothrow_t", (size_t size, size_t align), align, AS_NEW)
NOTHROW_NEW(nothrow_aligned_array, "_ZnamSt11align_val_tRKSt9nothrow_t", (size_t size, size_t align), align,
            AS_NEW_ARRAY)

void delete_object(void *pointer)
{
    DEALLOCATE(pointer, AS_NEW);
}

static NOINLINE void delete_array_if_unsure(void *pointer)
{
    (new_is_all_ours() ? delete_array : delete_object)(pointer);
}

void delete_array(void *pointer)
{
    if (unlikely(LOAD(basic_forms) != ALL_OURS))
        delete_array_if_unsure(pointer);
    else
        DEALLOCATE(pointer, AS_NEW_ARRAY);
}

void delete_aligned_object(void *pointer, size_t alignment)
{
    (void)alignment;
    DEALLOCATE(pointer, AS_NEW);
}

void delete_aligned_array(void *pointer, size_t alignment)
{
    if (new_is_all_ours())
        DEALLOCATE(pointer, AS_NEW_ARRAY);
    else
        delete_aligned_object(pointer, alignment);
}

/* The rest drop a size, which shipped programs get wrong, or a tag. Their calls bind to a replacement if there is one.
 */
#define FORWARD(function, name, parameters, call)  \
    EXPORT void function parameters __asm__(name); \
    void function parameters                       \
    {                                              \
        call;                                      \
    }

#define SIZED_ALIGNED (void *pointer, size_t size __attribute__((unused)), size_t alignment)

FORWARD(sized_object, "_ZdlPvm", (void *pointer), delete_object(pointer))
FORWARD(sized_array, "_ZdaPvm", (void *pointer), delete_array(pointer))
FORWARD(tagged_object, "_ZdlPvRKSt9nothrow_t", (void *pointer), delete_object(pointer))
FORWARD(tagged_array, "_ZdaPvRKSt9nothrow_t", (void *pointer), delete_array(pointer))
FORWARD(sized_aligned_object, "_ZdlPvmSt11align_val_t", SIZED_ALIGNED, delete_aligned_object(pointer, alignment))
FORWARD(sized_aligned_array, "_ZdaPvmSt11align_val_t", SIZED_ALIGNED, delete_aligned_array(pointer, alignment))
FORWARD(tagged_aligned_object, "_ZdlPvSt11align_val_tRKSt9nothrow_t", (void *pointer, size_t alignment),
        delete_aligned_object(pointer, alignment))
FORWARD(tagged_aligned_array, "_ZdaPvSt11align_val_tRKSt9nothrow_t", (void *pointer, size_t alignment),
        delete_aligned_array(pointer, alignment))
