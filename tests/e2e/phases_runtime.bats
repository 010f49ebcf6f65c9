#!/usr/bin/env bats
# Phases around code that knows nothing of them: the C and C++ runtimes, and real libraries.
load phases

# stays_out SCENE: the state works after a discard, and a summary shows that not one block of it joined.
stays_out() {
    link_with_library phase_runtime
    everywhere ./phase_runtime "$1" >output || { cat output && false; }
    under "${STACK_DEPTHS[@]}" -- ./phase_runtime "$1" measured
}

@test "streams and their buffers never join a phase" {
    stays_out streams
    expect_equal "$(sort -u output)" "before after"
}

@test "time zones, the environment, locales, converters and user lookups never join" {
    stays_out time_zones
    stays_out locales
}

@test "dlopen, constructors and thread-local storage never join" {
    compile phase_plugin -shared -fPIC
    stays_out plugins
}

@test "exit and fork handlers never join" {
    stays_out exit_handlers
    expect_equal "$(sort -u output)" "every handler ran"
}

@test "what strdup, asprintf, getline and their kin return does join" {
    link_with_library phase_runtime
    everywhere ./phase_runtime lent_blocks
    link_with_library phase_runtime -D_FORTIFY_SOURCE=2
    everywhere ./phase_runtime lent_blocks
}

@test "C++ strings and containers join" {
    link_with_library phase_cxx
    everywhere ./phase_cxx containers_join
}

@test "a C++ exception passes through discarding scopes, with its message and its members" {
    link_with_library phase_cxx
    under "${STACK_DEPTHS[@]}" PHASE_STRATEGY=debug -- ./phase_cxx exceptions_pass
    everywhere ./phase_cxx stored_exception
}

@test "so does one of a C++ runtime that was linked statically, and stripped" {
    link_with_library phase_cxx -static-libstdc++ -static-libgcc -s
    under "${STACK_DEPTHS[@]}" PHASE_STRATEGY=debug -- ./phase_cxx exceptions_pass
    everywhere ./phase_cxx stored_exception
}

@test "C++ locales and stream caches never join" {
    link_with_library phase_cxx
    run -0 everywhere ./phase_cxx stream_caches
    expect_equal "$(sort -u <<<"$output")" $'1234.5 C.UTF-8 1\n1234.5 C.UTF-8 2'
}

@test "phase.hpp gives scope guards and memory resources" {
    link_with_library phase_cxx
    everywhere ./phase_cxx guards resources allocator_values
}

@test "libxml2 and jansson parse 100,000 good and malformed documents in discarded phases, with flat memory" {
    link_with_library phase_parsers -I/usr/include/libxml2 -lxml2 -ljansson
    for parser in xml json; do
        for depth in PHASE_STACKS=16 PHASE_STACKS=off; do
            run -0 passes $depth ./phase_parsers $parser 100000
            ((output < 1024)) # KiB: less than one block for each document
        done
        passes PHASE_STRATEGY=debug ./phase_parsers $parser 20
    done
}

@test "a program that only marks needs no -lphase, and runs with or without the library" {
    local compiler options
    for compiler in "gcc -std=c99" "clang -std=c99" "g++ -x c++ -std=c++11" "clang++ -x c++ -std=c++17"; do
        for options in "-O0 -fno-pie -no-pie" "-O2 -fpie -pie" "-O2 -fno-pie -no-pie -masm=intel"; do
            # shellcheck disable=SC2086 # each is several words
            $compiler $options -pedantic -Wall -Wextra -Werror -I"$ROOT/include" \
                "$ROOT/tests/programs/phase_marks_only.c" -o marks
            expect_equal "$(./marks)" absent
            expect_equal "$(checked ./marks)" present
            expect_report 'last.survivors | map([.bytes, .phase]) | contains([[11, "job"], [22, "inner"]])'
        done
    done
}

@test "phase.hpp's scope needs no -lphase either" {
    for compiler in g++ clang++; do
        printf '#include <phase.hpp>\nint main() { phases::scope job("job"); return job ? 7 : 0; }\n' |
            $compiler -x c++ -std=c++17 -O0 -pedantic -Wall -Wextra -Werror -I"$ROOT/include" - -o scope
        ./scope
        run -7 preloaded ./scope
    done
}

@test "a foreign-function interface can call phases by name" {
    run -0 passes PHASE_LEAKS=off python3 -c '
import ctypes
c = ctypes.CDLL(None)
c.phase_begin.restype = c.malloc.restype = ctypes.c_void_p
begin, allocate, end, size = c.phase_begin, c.malloc, c.phase_end, c.malloc_usable_size
c.phase_mark(b"python"), c.phase_reset, c.phase_discard
phase = ctypes.c_void_p(begin(b"ffi"))
block = ctypes.c_void_p(allocate(12345))
end(phase)
print(size(block))'
    expect_equal "$output" 12345
    expect_report 'any(last.survivors[]; .phase == "ffi" and .bytes == 12345)'
}
