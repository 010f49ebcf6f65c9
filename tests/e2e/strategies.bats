#!/usr/bin/env bats
# What each strategy is for, with PHASE_LIMIT and PHASE_FAIL. tests/cases has debug's and guard's known answers.
load phases

setup() {
    cd "$BATS_TEST_TMPDIR" && ulimit -c 0 && link_with_library strategies
}

@test "debug's quarantine is bounded" {
    run -0 passes PHASE_STRATEGY=debug ./strategies frees_a_lot
    ((output < 32 * 1024))
}

@test "debug reports each pointer that escapes a discard, but none on a stack or inside the phase, and goes on" {
    run -0 checked PHASE_STRATEGY=debug ./strategies escapes
    expect_equal "$output" "went on"
    expect_report 'faults | all(.event == "escape" and .phase == "request" and .stack[0].function == "escapes") and
        (map(.size) | sort | .[:3] == [11, 12, 13] and length == 4)'
    expect_in_order "$(report 'faults | sort_by(.size)[].message')" thread-local "32-byte block" "at byte 16" \
        "16-byte block" global
    run -23 checked PHASE_STRATEGY=debug PHASE_EXITCODE=23 ./strategies escapes
}

@test "guard stops at the faulting instruction, with three stacks" {
    run -134 checked PHASE_STRATEGY=guard ./strategies uses_freed
    expect_equal "$output" ""
    expect_report 'last | .event == "use-after-free" and (.message | contains("wrote to byte 5 ")) and
        ([.stack, .freed, .allocated] | map(.[0].function)) == ["touch", "first_free", "make_block"]'
    run -134 checked PHASE_STRATEGY=guard ./strategies overflows
    expect_report 'last | .event == "overflow" and .stack[0].function == "touch" and .allocated[0].function == "make_block"'
    run -134 checked PHASE_STRATEGY=guard ./strategies uses_discarded
    expect_report 'last | .event == "use-after-free" and .freed[0].function == "uses_discarded"'
}

@test "guard stays under the limit on mappings, and says how many blocks it guarded" {
    limit=$(</proc/sys/vm/max_map_count)
    ((limit <= 100000)) || skip "vm.max_map_count is too high to reach"
    run -0 preloaded PHASE_STRATEGY=guard ./strategies many_blocks "$limit"
    [[ $output =~ guarded\ ([0-9]+)\ of\ $((limit + 1))\ blocks ]]
    ((BASH_REMATCH[1] > limit / 3 && BASH_REMATCH[1] < limit / 2))
}

@test "guard leaves other faults to the program's handler, or to the kernel" {
    run -134 checked PHASE_STRATEGY=guard ./strategies has_own_handler
    expect_equal "$output" handled
    expect_report 'faults | map(.event) == ["overflow"]'
    run -139 checked PHASE_STRATEGY=guard ./strategies wild_write
    expect_report 'faults == []'
}

@test "fixed is resident from the start, and then makes no system call for memory" {
    for depth in PHASE_STACKS=16 PHASE_STACKS=off; do
        run -0 strace -o trace -E LD_PRELOAD="$LIBRARY" -E PHASE_STRATEGY=fixed -E PHASE_LIMIT=64M -E $depth \
            ./strategies works_between_markers
        ((output > 64 * 1024))
        # libunwind masks signals while it reads the rule for a new call site, which is once in the site's life.
        (($(sed -n '/^getppid/,/^getppid/p' trace | grep -c ^rt_sigprocmask) < 200))
        expect_equal "$(sed -n '/^getppid/,/^getppid/s/(.*//p' trace | grep -v rt_sigprocmask | xargs)" "getppid getppid"
    done
}

@test "a full heap gives NULL and ENOMEM, and is whole again once its blocks are freed" {
    for strategy in pool arena fixed debug; do
        run -0 passes PHASE_STRATEGY=$strategy PHASE_LIMIT=8M ./strategies fills_heap
        read -r least most <<<"$output"
        ((least >= 6 * 1024 && most <= 8 * 1024))
        passes PHASE_STRATEGY=$strategy PHASE_LIMIT=8M ./strategies discard_refunds 6000000
    done
}

@test "PHASE_FAIL fails the Nth allocation, or all from the Nth on, and shows the stack" {
    for strategy in pool debug; do
        run -0 checked PHASE_STRATEGY=$strategy PHASE_FAIL=7 ./strategies counts_failures 20
        expect_equal "$output" "7 "
        expect_report 'faults | length == 1 and (.[0] | .event == "injected-failure" and .size == 100 and
            .stack[0].function == "attempt")'
    done
    run -0 checked PHASE_FAIL=17+ ./strategies counts_failures 20
    expect_equal "$output" "17 18 19 20 "
    run -0 checked PHASE_FAIL=17+ PHASE_STACKS=off ./strategies counts_failures 20
    expect_equal "$output" "17 18 19 20 "
}

@test "a seeded share of failures repeats exactly, and each report says how to repeat one alone" {
    first=$(checked PHASE_FAIL=1%:5 ./strategies counts_failures 20000)
    repeat=$(report 'faults[0].message' | grep -o 'PHASE_FAIL=[0-9]*')
    (($(wc -w <<<"$first") > 150 && $(wc -w <<<"$first") < 250))
    expect_equal "$(checked PHASE_FAIL=1%:5 PHASE_STRATEGY=debug ./strategies counts_failures 20000)" "$first"
    [[ $(checked PHASE_FAIL=1%:6 ./strategies counts_failures 20000) != "$first" ]]
    expect_equal "$(checked "$repeat" ./strategies counts_failures 20000)" "${first%% *} "
}
