/* expect: clean */
/* A coroutine's stack and a signal stack are local arrays, as in makecontext's manual. The frames that they suspend lie
 * below the stack pointer, and are alive. */
#include <semaphore.h>
#include <signal.h>
#include <ucontext.h>

#include "fixture.h"

static sem_t suspended;

static void stay(int unused)
{
    (void)unused;
    sem_post(&suspended);
    for (;;)
        pause();
}

NOINLINE void hold_block(const ucontext_t *coroutine)
{
    void *volatile block = malloc(100);
    scrub_stack();
    CHECK(coroutine ? setcontext(coroutine) == 0 : raise(SIGUSR1) == 0);
    free(block);
}

static void *enter_coroutine(void *function)
{
    char stack[65536];
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, (void (*)(void))function, 1, 0);
    hold_block(&coroutine);
    return NULL;
}

static void *enter_handler(void *unused)
{
    char stack[65536];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay, .sa_flags = SA_ONSTACK}, NULL) == 0);
    hold_block(NULL);
    return unused;
}

int main(void)
{
    sem_init(&suspended, 0, 0);
    start_thread(enter_coroutine, (void *)stay);
    start_thread(enter_handler, NULL);
    sem_wait(&suspended);
    sem_wait(&suspended);
    enter_coroutine((void *)exit);
}
