/* One bad free a scene. Each then checks that the heap still works, for when the run goes on. */
#include <sys/mman.h>

#include "fixture.h"

static _Alignas(16) char table[256];

static void go_on(void)
{
    char *blocks[200];
    for (int i = 0; i < 200; i++)
        blocks[i] = memset(malloc(48), i, 48);
    for (int i = 0; i < 200; i++) {
        CHECK(blocks[i][0] == (char)i && blocks[i][47] == (char)i);
        free(blocks[i]);
    }
    puts("went on");
}

NOINLINE static void bad_free(void *address)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    free(address);
    go_on();
}

static void twice(void)
{
    void *block = make_block(48);
    first_free(block);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    second_free(block);
    go_on();
}

static void deep(void)
{
    call_at_depth(100, twice);
}

static void overwritten(void)
{
    void *block = make_block(48);
    first_free(block);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    memset(block, 0x55, 48);
    bad_free(block);
}

static void realloc_freed(void)
{
    void *block = make_block(48);
    first_free(block);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    free(realloc(block, 50));
}

static void after_realloc_to_zero(void)
{
    void *block = make_block(48);
    CHECK(realloc(block, 0) == NULL);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    bad_free(block);
}

static void inside(void)
{
    char *block = make_block(strtoul(scene_arguments[0], NULL, 10));
    bad_free(block + strtoul(scene_arguments[1], NULL, 10));
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): deliberate */
    free(block);
}

static void on_stack(void)
{
    _Alignas(16) char local[128] = {0};
    bad_free(local + 64);
}

static void *free_on_stack(void *unused)
{
    on_stack();
    return unused;
}

static void on_thread_stack(void)
{
    pthread_join(start_thread(free_on_stack, NULL), NULL);
}

static void global(void)
{
    bad_free(table + 64);
}

static void literal(void)
{
    bad_free("a string literal");
}

static void mapped(void)
{
    bad_free(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void wild(void)
{
    bad_free((void *)strtoull(scene_arguments[0], NULL, 16));
}

SCENES(SCENE(twice), SCENE(deep), SCENE(overwritten), SCENE(realloc_freed), SCENE(after_realloc_to_zero), SCENE(inside),
       SCENE(on_stack), SCENE(on_thread_stack), SCENE(global), SCENE(literal), SCENE(mapped), SCENE(wild))
