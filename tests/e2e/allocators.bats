#!/usr/bin/env bats
# Arenas, pools and allocator values. TEST_SEED=N tries the model on other sequences.
load phases

setup() {
    cd "$BATS_TEST_TMPDIR" && ulimit -c 0 && link_with_library allocator_checks
}

agrees_with_model() {
    local scene seed=${TEST_SEED:-1}
    link_with_library allocator_model
    for scene in "$@"; do
        under PHASE_STACKS=16 PHASE_STRATEGY=debug -- ./allocator_model "$scene" "$seed"
        under PHASE_STACKS=off PHASE_STRATEGY=arena -- ./allocator_model "$scene" $((seed + 1))
    done
}

@test "the heap and raw pages agree with the model" {
    agrees_with_model heap pages
}

@test "arenas agree with the model: growing, with a budget, in a buffer, and under malloc" {
    agrees_with_model arena arena_with_budget arena_in_buffer malloc_in_buffer
}

@test "saving and rewinding agree with the model" {
    agrees_with_model rewinding
}

@test "pools agree with the model, growing and fixed" {
    agrees_with_model pools
}

@test "the tracking, caching and failing wrappers agree with the model" {
    agrees_with_model wrappers
}

@test "an arena's forms check their arguments, and its newest block is reused" {
    everywhere ./allocator_checks forms releasing_below_a_point
}

@test "each thread has a scratch arena, and a task arena that ends with it" {
    everywhere ./allocator_checks thread_arenas
}

@test "malloc can be sent to the caller's buffer for a scope" {
    everywhere ./allocator_checks malloc_sent_to_buffer ending_spares_blocks_in_buffer
}

@test "reserved memory serves malloc and phase_alloc without page faults" {
    under "${STACK_DEPTHS[@]}" -- ./allocator_checks reserving
}

@test "the leak scan sees pointers held in every allocator" {
    everywhere ./allocator_checks pointers_held
}

@test "a lost arena or pool is one leak" {
    for strategy in pool debug; do
        run -0 checked PHASE_STRATEGY=$strategy ./allocator_checks lose_arena
        expect_report 'leaks | length == 1 and (.[0] | .blocks > 1001 and .phase == "forgotten" and
            .stack[0].function == "lose_arena")'
        run -0 checked PHASE_STRATEGY=$strategy ./allocator_checks lose_pool
        expect_report 'leaks | length == 1 and (.[0] | .blocks > 1000 and .stack[0].function == "lose_pool")'
    done
}

@test "under debug a pool catches a double put, a stranger and a write after put" {
    for fault in "puts_twice double-free" "writes_after_put write-after-free"; do
        run -134 checked PHASE_STRATEGY=debug ./allocator_checks "${fault% *}"
        expect_report "last | .event == \"${fault#* }\" and (.stack | names(\"${fault% *}\")) and
            (.freed | names(\"first_put\")) and (.allocated | names(\"get_object\"))"
    done
    run -134 checked PHASE_STRATEGY=debug ./allocator_checks puts_stranger
    expect_report 'last.event == "invalid-free"'
}

@test "under debug rewound memory is poisoned" {
    passes PHASE_STRATEGY=debug ./allocator_checks reads_rewound
}
