/* expect: clean */
/* Only the kernel remembers these signal stacks, as in sigaltstack's manual. */
#include <semaphore.h>
#include <signal.h>

#include "fixture.h"

static sem_t installed;

NOINLINE void install_stack(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the kernel has it */
    CHECK(sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL) == 0);
}

static void *stay(void *unused)
{
    install_stack();
    scrub_stack();
    sem_post(&installed);
    pause();
    return unused;
}

int main(void)
{
    sem_init(&installed, 0, 0);
    start_thread(stay, NULL);
    sem_wait(&installed);
    install_stack();
}
