/* A program written for LeakSanitizer's interface. It always loses 100 bytes; every other lost block is excused.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): deliberate */
#include "fixture.h"

#include <fcntl.h>
#include <sanitizer/lsan_interface.h>
#include <sys/mman.h>

const char *__lsan_default_suppressions(void)
{
    return "leak:^known_leak$\n";
}

int __lsan_is_turned_off(void)
{
    return getenv("TURNED_OFF") != NULL;
}

static NOINLINE void known_leak(void)
{
    lose_block(1);
}

static NOINLINE void ignore_some(void)
{
    void **holder = make_block(16);
    *holder = make_block(3);
    __lsan_ignore_object((char *)holder + 1);
    keep(realloc(holder, 5000));

    __lsan_disable();
    __lsan_disable();
    __lsan_enable();
    lose_block(4);
    __lsan_enable();
}

/* A shared mapping of a file is not a root, unless it is registered. */
static NOINLINE void **make_root_region(void)
{
    int file = open("region", O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(file, 4096) == 0);
    void **region = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *region = make_block(100);
    __lsan_register_root_region(region, 4096);
    return region;
}

static void excuses(void)
{
    known_leak();
    ignore_some();
    void **region = make_root_region();
    scrub_stack();
    printf("%d ", __lsan_do_recoverable_leak_check());
    __lsan_unregister_root_region(region, 4096);
    printf("%d\n", __lsan_do_recoverable_leak_check());
}

static void checks_early(void)
{
    lose_block(100);
    scrub_stack();
    __lsan_do_leak_check();
    puts("went on");
    lose_block(5);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(excuses), SCENE(checks_early))
