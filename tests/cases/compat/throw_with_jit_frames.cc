// Once a JIT has registered unwind data, the next throw makes libgcc call malloc
// with its unwinder lock held. malloc must not re-enter that unwinder.
#include <cstdint>
#include <err.h>
#include <stdexcept>
#include <unistd.h>

extern "C" void __register_frame(void *), __deregister_frame(void *);

static char jit_code[16];

// The smallest valid .eh_frame: one common entry, one function, an end mark.
static struct __attribute__((packed, aligned(8))) {
    std::uint32_t cie_length = 12, cie_id = 0;
    std::uint8_t cie_body[8] = {1, 0, 1, 0x78, 16};
    std::uint32_t fde_length = 20, cie_distance = 20;
    const void *start = jit_code;
    std::uint64_t range = sizeof jit_code;
    std::uint32_t end = 0;
} frames;

int main()
{
    alarm(40);
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try {
            std::runtime_error error("expected");
            try {
                /* NOLINTNEXTLINE(misc-throw-by-value-catch-by-reference): deliberate */
                throw error;
            } catch (...) {
                __register_frame(&frames); // after the exception was allocated
                throw;
            }
        } catch (const std::runtime_error &) {
            caught++;
        }
        __deregister_frame(&frames);
    }
    if (caught != 100)
        errx(1, "caught %d of 100 exceptions", caught);
}
