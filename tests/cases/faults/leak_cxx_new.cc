/* expect: leak blocks=3 bytes=568 in=open_session */
/* Loses a new'd object (40), the vector storage it owns (400) and an
   over-aligned new[] (128). The name must be found in a mangled symbol. */
#include <cstddef>
#include <vector>

#include "fixture.h"

namespace app
{

struct Session {
    std::vector<int> samples = std::vector<int>(100);
    long id = 0, flags = 0;
};

struct alignas(64) CacheLine {
    char bytes[64];
};

void *volatile last;

NOINLINE void open_session()
{
    last = new Session;
    last = new CacheLine[2]();
    last = nullptr;
}

} // namespace app

int main()
{
    app::open_session();
    scrub_stack();
    return 0;
}
