/* expect: double-free in=second_free */
/* The main thread frees a block, then another thread frees it again. */
#include "fixture.h"

static pthread_barrier_t step;

void *thread_main(void *p)
{
    pthread_barrier_wait(&step);
    second_free(p);
    return NULL;
}

int main(void)
{
    void *p = make_block(40);
    pthread_barrier_init(&step, NULL, 2);
    pthread_t thread = start_thread(thread_main, p);
    first_free(p);
    pthread_barrier_wait(&step);
    return pthread_join(thread, NULL);
}
