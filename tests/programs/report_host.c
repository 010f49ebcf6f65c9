/* A C program that loads the plug-in named by its argument, calls it and unloads it. */
#include <dlfcn.h>

#include "fixture.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    void (*go_shopping)(size_t) = dlsym(plugin, "go_shopping");
    go_shopping(1);
    dlclose(plugin);
    scrub_stack();
    return 0;
}
