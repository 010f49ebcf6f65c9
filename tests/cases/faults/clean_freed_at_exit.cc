/* expect: clean */
/* Blocks are freed by an atexit handler, a static destructor and an ELF
   destructor. The pointers are disguised, so a check that runs early fails. */
#include <cstdint>
#include <cstdlib>

#include "fixture.h"

static volatile uintptr_t handles[3];

NOINLINE void acquire(int i)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    handles[i] = ~reinterpret_cast<uintptr_t>(calloc(1, 40));
}
NOINLINE void release(int i)
{
    free(reinterpret_cast<void *>(~handles[i]));
}

static void exit_handler()
{
    release(0);
}

static struct Owner {
    ~Owner()
    {
        release(1);
    }
} owner;

__attribute__((destructor)) static void elf_destructor()
{
    release(2);
}

int main()
{
    for (int i = 0; i < 3; i++)
        acquire(i);
    atexit(exit_handler);
    scrub_stack();
    return 0;
}
