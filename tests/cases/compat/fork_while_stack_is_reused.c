/* To reuse an ended thread's stack, glibc frees that thread's thread-local blocks, and only then forgets them. A child
 * forked in between frees them again when it starts threads. glibc's own free lets that pass. */
#include <dlfcn.h>
#include <semaphore.h>

#include "fixture.h"

void __libc_free(void *block);

static void *library, *volatile watched;
static sem_t freed, forked;

/* Holds the thread inside that gap. */
void free(void *block)
{
    __libc_free(block);
    if (!block || block != watched)
        return;
    watched = NULL;
    sem_post(&freed);
    sem_wait(&forked);
}

static void *use_thread_locals(void *block)
{
    const char *(*use)(long) = dlsym(library, "error_message");
    CHECK(use && use(123456789) && dlinfo(library, RTLD_DI_TLS_DATA, &block) == 0 && block);
    return block;
}

static void *run_user(void *block)
{
    CHECK(pthread_join(start_thread(use_thread_locals, NULL), &block) == 0);
    return block;
}

static void *reuse_a_stack(void *unused)
{
    watched = run_user(unused);
    return run_user(unused);
}

int main(void)
{
    CHECK((library = dlopen("libcom_err.so.2", RTLD_NOW))); /* small, with dynamic TLS */
    sem_init(&freed, 0, 0);
    sem_init(&forked, 0, 0);
    pthread_t starter = start_thread(reuse_a_stack, NULL);
    sem_wait(&freed);
    pid_t child = fork();
    if (child == 0) /* two threads at once, to take both of the stacks that it inherited */
        _exit(pthread_join(start_thread(run_user, NULL), NULL));
    sem_post(&forked);
    pthread_join(starter, NULL);
    expect_success(child);
}
