#!/usr/bin/env bats
# The malloc family behaves as glibc's does.
load helpers

# same_as_glibc PROGRAM SCENE
same_as_glibc() {
    compile "$1"
    "./$1" "$2" >expected
    [[ -s expected ]]
    for strategy in pool arena debug; do
        checked PHASE_STRATEGY=$strategy "./$1" "$2" >got
        diff expected got
        expect_report clean
    done
}

@test "zero, huge and overflowing sizes give glibc's results and errno" {
    same_as_glibc edges plain
}

@test "odd and huge alignments give glibc's results and errno" {
    same_as_glibc edges aligned
}

@test "calloc zeroes reused memory" {
    same_as_glibc edges reused_memory_is_zeroed
}

@test "glibc's internal names use the same heap" {
    same_as_glibc edges internal_names
}

@test "operator new calls the handler, then throws or returns null" {
    same_as_glibc new_failure every_form
}

@test "mallinfo2 follows the bytes in use" {
    compile heap_statistics
    preloaded ./heap_statistics counts
}

@test "malloc_stats and malloc_info describe our heap" {
    compile heap_statistics
    run -0 --separate-stderr preloaded ./heap_statistics prints
    expect_in_order "$output" "<malloc " "</malloc>"
    in_use=$(sed -n 's/^in use bytes *= *//p' <<<"$stderr" | tail -n 1)
    ((in_use >= 32 << 20 && in_use < 40 << 20))
}

@test "malloc_trim returns what another thread freed" {
    compile heap_statistics
    preloaded ./heap_statistics trims
}

@test "malloc takes under 2 KiB of stack, even as it learns to unwind" {
    compile stack_use -Wl,-z,now # lazy binding would take more
    run -0 checked ./stack_use
    ((output < 2048))
}
