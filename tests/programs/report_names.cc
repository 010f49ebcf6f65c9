// Leaks from an inlined call in a template in a namespace. It also builds as a plug-in for a C host.
#include "fixture.h"

namespace shop
{
template <typename Item> struct Basket {
    __attribute__((always_inline)) void *grow(size_t count)
    {
        return malloc(count * sizeof(Item)); // the allocation
    }

    NOINLINE void fill(size_t count)
    {
        CHECK(grow(count)); // the inlined call
    }                       // NOLINT(clang-analyzer-unix.Malloc)
};
} // namespace shop

extern "C" NOINLINE void go_shopping(size_t count)
{
    shop::Basket<int>().fill(count);
}

int main(int argc, char **)
{
    go_shopping(static_cast<size_t>(argc));
    scrub_stack();
}
