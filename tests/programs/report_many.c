/* Loses a block from each of as many distinct stacks as its first argument says, up to 262,144. With a second
 * argument it then prints its pid and waits. */
#include "fixture.h"

enum { WAYS = 8, LEVELS = 6 };

static void descend(long number, int level);

#define WAY(n)                                           \
    static NOINLINE void way_##n(long number, int level) \
    {                                                    \
        descend((number - (n)) / WAYS, level + 1);       \
    }
WAY(0)
WAY(1)
WAY(2)
WAY(3)
WAY(4)
WAY(5)
WAY(6)
WAY(7)

static NOINLINE void descend(long number, int level)
{
    static void (*const ways[WAYS])(long, int) = {way_0, way_1, way_2, way_3, way_4, way_5, way_6, way_7};
    if (level < LEVELS)
        ways[number % WAYS](number, level);
    else
        CHECK(malloc(16));
} // NOLINT(clang-analyzer-unix.Malloc)

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    for (long number = strtol(argv[1], NULL, 10); number-- > 0;)
        descend(number, 0);
    scrub_stack();
    if (argc > 2) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        pause();
    }
    return 0;
}
