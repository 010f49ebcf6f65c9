// Input for the compiler workload: heavy on template instantiation.
#include <algorithm>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <regex>
#include <unordered_map>
#include <variant>

using Value = std::variant<int, double, std::string, std::vector<std::string>>;

// NOLINTNEXTLINE(bugprone-exception-escape): compiled, never run
int main(int, char **argv)
{
    std::unordered_map<std::string, std::map<int, Value>> table;
    std::regex word("[a-z]+");
    auto found = std::async([&] { return std::regex_replace(std::string(argv[0]), word, "x"); });
    table[found.get()][0] = 1;
    std::cout << table.size() << '\n';
}
