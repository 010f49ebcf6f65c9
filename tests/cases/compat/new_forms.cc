// The aligned, sized, array and nothrow forms of new and delete must share one
// heap, keep their alignment and never hand out a live block twice.
#include <cstdint>
#include <cstring>
#include <err.h>
#include <new>
#include <unistd.h>

static void check(std::size_t size, std::size_t alignment)
{
    const std::align_val_t al{alignment};
    void *p[] = {operator new(size, al),
                 operator new[](size, al),
                 operator new(size, al, std::nothrow),
                 operator new[](size, al, std::nothrow),
                 operator new(size),
                 operator new[](size),
                 operator new(size, std::nothrow),
                 operator new[](size, std::nothrow)};
    for (int i = 0; i < 8; i++) {
        if (!p[i] || (i < 4 && reinterpret_cast<std::uintptr_t>(p[i]) % alignment))
            errx(1, "form %d gave %p for size %zu, alignment %zu", i, p[i], size, alignment);
        std::memset(p[i], i, size);
    }
    for (int i = 0; i < 8; i++)
        if (static_cast<char *>(p[i])[0] != i || static_cast<char *>(p[i])[size - 1] != i)
            errx(1, "blocks of size %zu, alignment %zu overlap", size, alignment);
    operator delete(p[0], size, al);
    operator delete[](p[1], size, al);
    operator delete(p[2], al, std::nothrow);
    operator delete[](p[3], al);
    operator delete(p[4], size);
    operator delete[](p[5], size);
    operator delete(p[6], std::nothrow);
    operator delete[](p[7]);
}

int main()
{
    alarm(40);
    for (std::size_t alignment = 32; alignment <= 65536; alignment *= 2)
        for (std::size_t size = 1; size < 200000; size = size * 3 + 5)
            check(size, alignment);
}
