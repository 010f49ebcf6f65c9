/* A library with thread-local data, whose constructor makes state that lasts as long as it is loaded. */
#include "phase_fixture.h"

void *plugin_state[3];

int *plugin_local(void)
{
    static __thread int numbers[1000];
    return numbers;
}

/* Deeper than the stacks that are kept. */
static NOINLINE void *make_deep_down(int depth)
{
    void *block = depth ? make_deep_down(depth - 1) : make_filled(5000);
    keep(block);
    return block;
}

static __attribute__((constructor)) void load(void)
{
    plugin_state[0] = make_filled(24);
    plugin_state[1] = make_deep_down(30);
    plugin_state[2] = strdup("name");
}

static __attribute__((destructor)) void unload(void)
{
    for (size_t i = 0; i < COUNT_OF(plugin_state); i++)
        free(plugin_state[i]);
}
