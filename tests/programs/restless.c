/* Exits while other threads move the only pointers to their blocks, and unmap the places where they were. Nothing is
 * ever lost, apart from one block of 4321 bytes that shows that the scan ran. */
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "fixture.h"

enum { THREADS = 4, AREA = 1 << 20, CARGO = 32 };

typedef void *volatile place;

static place globals[THREADS][CARGO];
static __thread place locals[CARGO];
static sem_t started;
static bool block_signals;

/* Between the two stores, a register holds the only copy. */
static void move(place *to, place *from)
{
    for (int i = 0; i < CARGO; i++) {
        void *block = from[i];
        from[i] = NULL;
        for (volatile int wait = 0; wait < 20; wait++)
            continue;
        to[i] = block;
    }
}

static void *shuffle(void *home)
{
    sigset_t all;
    sigfillset(&all);
    if (block_signals)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < CARGO; i++)
        ((place *)home)[i] = calloc(1, 100);
    sem_post(&started);
    for (size_t round = 0;; round++) {
        place on_stack[CARGO], *in_heap = malloc(sizeof on_stack << round % 14);
        place *mapped = mmap(NULL, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(mapped != MAP_FAILED);
        move(mapped, home);
        move(in_heap, mapped);
        munmap((void *)mapped, AREA);
        in_heap = realloc((void *)in_heap, sizeof on_stack << round % 13);
        move(on_stack, in_heap);
        free((void *)in_heap);
        move(locals, on_stack);
        move(home, locals);
    }
}

static void busy(void)
{
    lose_block(4321);
    sem_init(&started, 0, 0);
    for (int i = 0; i < THREADS; i++) {
        start_thread(shuffle, (void *)globals[i]);
        sem_wait(&started);
    }
    usleep(scene_arguments[0] ? (unsigned)atoi(scene_arguments[0]) : 0);
}

static void deaf(void)
{
    block_signals = true;
    busy();
}

static void *note_id(void *id)
{
    *(pid_t *)id = gettid();
    return NULL;
}

/* For a new pid namespace. A thread's id lies in its descriptor, and from 4096 up it could pass for an address. */
static void renumbered(void)
{
    for (pid_t id = 0; id < 4095;)
        pthread_join(start_thread(note_id, &id), NULL);
    busy();
}

SCENES(SCENE(busy), SCENE(deaf), SCENE(renumbered))
