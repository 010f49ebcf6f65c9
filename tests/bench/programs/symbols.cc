// Thousands of leaks, each from its own function, in a binary with much debug information.
#include <map>
#include <string>
#include <utility>

#include "bench.h"

static void *volatile latest;

template <int Group, int Member> NOINLINE void lose()
{
    latest = new std::pair<std::map<int, std::string>, char[Member + 1]>[Group + 1];
}

template <int Group, int... Members> NOINLINE void lose_group(std::integer_sequence<int, Members...>)
{
    (lose<Group, Members>(), ...);
}

template <int... Groups> void lose_all(std::integer_sequence<int, Groups...>)
{
    (lose_group<Groups>(std::make_integer_sequence<int, 100>()), ...);
}

static void symbols()
{
    lose_all(std::make_integer_sequence<int, 30>());
    latest = nullptr;
}

SCENES(SCENE(symbols))
