// C++ inside phases: what joins, what does not, and phase.hpp.
// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the analyser does not know that a discard frees
#include "phase_fixture.h"

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <phase.hpp>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <vector>

static const char LONG_TEXT[] = "a text that is too long to be kept inside its string";

static void trample()
{
    phases::discard_scope scope("trample");
    for (size_t size = 8; size <= 2000; size += 8)
        for (int i = 0; i < 8; i++)
            make_filled(size);
}

static void containers_join()
{
    for (int round = 0; round < 3; round++) {
        const void *blocks[7];
        {
            phases::discard_scope scope("job");
            auto *text = new std::string(LONG_TEXT);
            auto *grown = new std::string;
            for (int i = 0; i < 100; i++)
                grown->append(LONG_TEXT);
            auto *out = new std::ostringstream;
            *out << std::setw(2000) << 1.5;
            blocks[0] = text;
            blocks[1] = text->data();
            blocks[2] = grown->data();
            blocks[3] = (new std::string(*text + *grown))->data();
            blocks[4] = (new std::string(out->str()))->data();
            blocks[5] = (new std::vector<int>(1000))->data();
            blocks[6] = (new std::map<int, std::string>{{1, LONG_TEXT}})->at(1).data();
            for (const void *block : blocks)
                CHECK(is_live(block));
        }
        for (const void *block : blocks)
            CHECK(!is_live(block));
    }
}

struct parse_error : std::exception {
    std::string message = LONG_TEXT;
    std::vector<std::string> notes{LONG_TEXT, LONG_TEXT};

    const char *what() const noexcept override
    {
        return notes[1] == message ? message.c_str() : "";
    }
};

template <typename Thrower> static void expect_through_discard(const char *words, Thrower thrower)
{
    for (int round = 0; round < 20; round++) {
        void *dropped = nullptr;
        try {
            PHASE_SCOPE_DISCARD(outer, "outer");
            phases::discard_scope inner("inner");
            dropped = make_filled(3000);
            thrower();
            CHECK(false);
        } catch (const std::exception &error) {
            CHECK(!phase_current() && !is_live(dropped));
            trample();
            CHECK(strstr(error.what(), words));
        }
    }
}

static void exceptions_pass()
{
    expect_through_discard(LONG_TEXT, [] { throw std::runtime_error(std::string(LONG_TEXT) + "!"); });
    expect_through_discard("range", [] { keep(&std::vector<int>(3).at(7)); });
    expect_through_discard("stoi", [] { (void)std::stoi("x"); });
    expect_through_discard(LONG_TEXT, [] { throw std::system_error(ENOENT, std::generic_category(), LONG_TEXT); });
    expect_through_discard(LONG_TEXT, [] { (void)std::filesystem::file_size(LONG_TEXT); });
    expect_through_discard("basic_ios", [] { std::ifstream(LONG_TEXT).exceptions(std::ios::failbit); });
    expect_through_discard(LONG_TEXT, [] { throw parse_error(); });
    expect_through_discard(LONG_TEXT, [] {
        try {
            throw parse_error();
        } catch (...) {
            std::throw_with_nested(parse_error());
        }
    });
}

static void stored_exception()
{
    std::exception_ptr stored;
    {
        phases::discard_scope scope("job");
        stored = std::make_exception_ptr(parse_error());
        for (int i = 0; i < 100; i++)
            std::make_exception_ptr(parse_error());
    }
    trample();
    try {
        std::rethrow_exception(stored);
    } catch (const parse_error &error) {
        CHECK(strcmp(error.what(), LONG_TEXT) == 0);
    }
}

static void use_streams()
{
    static const int index = std::ios::xalloc() + 100;
    std::stringstream text;
    double number = 0;
    text << 1234.5 << ' ' << true << ' ' << std::put_money(100);
    text >> number;
    CHECK(number == 1234.5 && std::regex_match("ab", std::regex("[[:alpha:]]+")));
    std::cout << number << ' ' << std::locale().name() << ' ' << ++std::cout.iword(index) << std::endl;
}

static void stream_caches()
{
    {
        phases::discard_scope scope("job");
        std::ios::sync_with_stdio(false);
        std::locale::global(std::locale("C.UTF-8"));
        std::cout.imbue(std::locale());
        use_streams();
    }
    trample();
    use_streams();
}

static void guards()
{
    phases::arena arena("arena");
    int *outside, *survivor, *entered;
    {
        phases::scope scope("job");
        CHECK(phase_current() == scope);
        survivor = new int(1);
        phases::discard_scope inner("inner");
        {
            phases::switch_scope none(nullptr);
            outside = new int(2);
        }
        CHECK(phase_current() == inner);
        phases::enter_scope enter(arena);
        entered = new int(3);
    }
    CHECK(!phase_current() && *survivor == 1 && *outside == 2 && is_live(entered));
    phase_reset(arena);
    CHECK(!is_live(entered));
    delete survivor;
    delete outside;
}

template <typename Action> static bool runs_out(Action action)
{
    try {
        action();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

static void resources()
{
    phases::arena arena("arena"), other("other");
    std::pmr::map<int, std::pmr::string> map(&arena);
    for (int i = 0; i < 10000; i++)
        map[i] = LONG_TEXT;
    CHECK(map[9999] == LONG_TEXT && arena.is_equal(arena) && !arena.is_equal(other));
    for (size_t alignment = 1; alignment <= 65536; alignment *= 2)
        CHECK((uintptr_t)arena.allocate(0, alignment) % alignment == 0);
    CHECK(runs_out([&] { keep(arena.allocate(SIZE_MAX / 2)); }));

    char buffer[1024];
    phases::arena bounded(buffer, sizeof buffer);
    std::pmr::vector<char> bytes(100, 'x', &bounded);
    CHECK(bytes.data() > buffer && bytes.data() < buffer + sizeof buffer);
    CHECK(runs_out([&] { bytes.resize(1024); }) && runs_out([&] { phases::arena tiny(buffer, 8); }));

    void *first;
    {
        phases::temp_scope scratch;
        first = scratch.allocate(100);
    }
    phases::temp_scope scratch;
    CHECK(scratch.allocate(100) == first);
}

static void allocator_values()
{
    phase_tracker tracker{phase_heap_allocator(), 0, 0, 0, 0, 0};
    phase_failer failer{phase_tracking_allocator(&tracker), 3, 0};
    phases::allocator_resource resource(phase_failing_allocator(&failer));
    {
        std::pmr::list<int> list({1, 2, 3}, &resource);
        CHECK(tracker.live_blocks == 3 && runs_out([&] { list.push_back(4); }));
    }
    CHECK(tracker.live_blocks == 0 && tracker.live_bytes == 0);
}

// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
// NOLINTNEXTLINE(bugprone-exception-escape): one that escapes fails the test
SCENES(SCENE(containers_join), SCENE(exceptions_pass), SCENE(stored_exception), SCENE(stream_caches), SCENE(guards),
       SCENE(resources), SCENE(allocator_values))
