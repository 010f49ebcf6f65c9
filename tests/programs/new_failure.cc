// Prints what operator new does when memory runs out. The test wants the same text from glibc and from libphase.
#include <initializer_list>
#include <new>

#include "fixture.h"

static volatile std::size_t too_much = std::size_t{1} << 60;
static int calls;

static void give_up_on_third_call()
{
    if (++calls == 3)
        std::set_new_handler(nullptr);
}

static void throw_at_once()
{
    calls++;
    throw std::bad_alloc();
}

template <typename... Extra> void attempt(Extra... extra)
{
    for (std::new_handler handler : {std::new_handler{}, give_up_on_third_call, throw_at_once})
        for (bool array : {false, true}) {
            calls = 0;
            std::set_new_handler(handler);
            try {
                printf("returned %p", array ? operator new[](too_much, extra...) : operator new(too_much, extra...));
            } catch (const std::bad_alloc &) {
                printf("threw bad_alloc");
            }
            printf(" after %d calls of the handler\n", calls);
        }
    /* NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): deliberate */
}

static void every_form()
{
    attempt();
    attempt(std::nothrow);
    attempt(std::align_val_t{64});
    attempt(std::align_val_t{64}, std::nothrow);
}

SCENES(SCENE(every_form))
