// A program may replace only the basic operator new and delete. The array, sized
// and nothrow forms must then forward to its versions, as the standard says.
#include <cstdlib>
#include <err.h>
#include <new>
#include <unistd.h>

static int news, deletes;

void *operator new(std::size_t size)
{
    news++;
    if (void *p = std::malloc(size ? size : 1))
        return p;
    throw std::bad_alloc();
}

void operator delete(void *p) noexcept
{
    deletes++;
    std::free(p);
}

int main()
{
    alarm(40);
    news = deletes = 0;
    /* NOLINTNEXTLINE(clang-analyzer-unix.MismatchedDeallocator): deliberate */
    operator delete(operator new(40), 40);
    operator delete[](operator new[](40));
    operator delete(operator new(40, std::nothrow), std::nothrow);
    if (news != 3 || deletes != 3)
        errx(1, "the replacements saw %d of 3 news and %d of 3 deletes", news, deletes);
}
