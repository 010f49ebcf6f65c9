#!/usr/bin/env bats
# Misuse of phases, and what reports say about them.
load phases

setup() {
    cd "$BATS_TEST_TMPDIR" && ulimit -c 0 && link_with_library phase_reports
}

# is_misuse WORDS SCENE: the run stops with that message; or, if told to go on, skips the call and ends cleanly.
is_misuse() {
    run -134 checked ./phase_reports "$2"
    expect_report 'last | .event == "misuse" and .stack != []'
    expect_in_order "$(report last.message)" "$1"
    run -0 checked PHASE_BAD_FREE=report ./phase_reports "$2"
    expect_report '(faults | length) == 1 and last.event == "exit" and leaks == []'
}

@test "using a phase that has ended shows where it began and ended" {
    for scene in end_twice end_out_of_order allocate_after_end; do
        is_misuse "has already ended" $scene
        expect_report 'faults[0] | .phase == "job" and (.allocated | names("begin_here")) and (.freed | names("end_here"))'
    done
    is_misuse "was never one" not_a_phase
}

@test "under debug a stale handle is caught long after" {
    run -134 checked PHASE_STRATEGY=debug ./phase_reports end_much_later
    expect_report 'last.event == "misuse"'
}

@test "a phase belongs to one thread at a time" {
    is_misuse "another thread is in" end_on_another_thread
    is_misuse "already entered" enter_twice
    is_misuse "this thread is not in" switch_to_arena
    is_misuse "inside one that was left" end_inside_left
}

@test "a clean-up cannot end the phase under it, and a rewind cannot go forwards" {
    for scene in cleanup_ends_its_phase cleanup_ends_outer_phase cleanup_ends_rewinding_arena; do
        is_misuse "running its clean-ups" $scene
    done
    is_misuse "rewound past" rewind_forwards
}

@test "freeing a discarded block is reported" {
    run -134 checked ./phase_reports free_discarded 48
    expect_report 'last | .event == "double-free" and (.message | contains("with its phase")) and
        (.allocated | names("make_block"))'
    run -134 checked ./phase_reports free_discarded 100000
    expect_report 'last | .event == "invalid-free" and (.message | contains("discarded"))'
    for size in 48 100000; do
        run -134 checked PHASE_STRATEGY=debug ./phase_reports free_discarded $size
        expect_report 'last | .event == "double-free" and .freed[0].function == "free_discarded"'
    done
}

@test "frees inside a phase are checked" {
    run -134 checked ./phase_reports free_twice_inside
    expect_report 'last | .event == "double-free" and .phase == "job" and (.freed | names("first_free"))'
    run -134 checked ./phase_reports free_arena_memory
    expect_report 'last.event == "invalid-free"'
}

@test "phase_forbid reports each stack that needs the heap, once" {
    for depth in "${STACK_DEPTHS[@]}"; do
        run -0 checked "$depth" ./phase_reports forbidden
        expect_report 'faults | map(.event) == ["forbidden-allocation", "forbidden-allocation"] and
            .[0].size == 77 and (.[0].stack | names("offend")) and (.[1].stack | names("grow_scratch"))'
    done
}

@test "leaks and survivors carry their phase's name, whatever it holds" {
    for name in job $'a "b"\\\n\e[31m%s%n é' ""; do
        run -0 checked ./phase_reports leak_and_survivor "$name"
        # shellcheck disable=SC2016 # jq's variable
        expect_report 'last | [.leaks[] | [.bytes, .phase]] == [[100, $name]] and
            any(.survivors[]; .bytes == 200 and .phase == $name)' --arg name "$name"
    done
    run -0 checked ./phase_reports leak_and_survivor "$(printf 'é%.0s' {1..5000})"
    expect_report 'leaks[0].phase == "é" * 127'
}

@test "marks name the blocks made after them, and phase_report reports on demand" {
    run -0 checked ./phase_reports marks
    expect_report 'events("live")[0] | [.leaks[].phase] == ["serve"] and any(.survivors[]; .bytes == 200 and .phase == "load")'
}

@test "a lost phase is one leak" {
    run -0 checked ./phase_reports lose_open_phase
    expect_report 'leaks | length == 1 and .[0].blocks == 11 and .[0].phase == "job" and (.[0].stack | names("begin_here"))'
}

@test "at exit, a block dropped in an open phase is a leak unless that phase discards" {
    passes ./phase_reports exit_in_discarding_scope
    run -0 checked ./phase_reports exit_in_phase
    expect_report '[leaks[] | [.bytes, .phase]] == [[100, "job"]]'
}

@test "a live report finds no leak in a phase that is being discarded" {
    passes ./phase_reports reports_during_discards
}

@test "PHASE_STATS gives count, bytes and peak by phase and by stack" {
    run -0 checked PHASE_STATS=1 ./phase_reports usage
    expect_report 'last.phase_usage | INDEX(.phase) | map_values([.blocks, .bytes, .peak_bytes]) |
        .request == [30, 30000, 3000] and .later == [1, 77, 77] and .scratch[1] >= 50000'
    expect_report 'last.stack_usage | map(select(.stack | names("make_block")) | [.blocks, .bytes, .peak_bytes]) ==
        [[30, 30000, 3000]]'
    run -0 preloaded PHASE_STATS=1 ./phase_reports usage
    expect_in_order "$output" make_block request
}
