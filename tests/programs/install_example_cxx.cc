// Built against an installed libphase. It fails unless the library is really there.
#include <phase.hpp>
#include <string>

int main()
{
    const phases::discard_scope scope("example");
    const std::string text(100, 'x');
    return phase_current() == scope && text.size() == 100 ? 0 : 1;
}
