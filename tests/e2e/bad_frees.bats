#!/usr/bin/env bats
# Double and invalid frees, under the default strategy.
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" && ulimit -c 0 && compile bad_frees
}

# is_invalid WORDS SCENE...: the run aborts, and the report says what the address is.
is_invalid() {
    run -134 checked ./bad_frees "${@:2}"
    expect_report 'last | .event == "invalid-free" and .stack[0].function == "bad_free"'
    expect_in_order "$(report last.message)" "$1"
}

@test "a double free shows this free, the first free and the allocation" {
    run -134 preloaded ./bad_frees twice
    expect_in_order "$output" "double free" "48 bytes" second_free "first freed" first_free allocated make_block debug
    [[ $output != *"went on"* ]]
}

@test "a first free keeps 8 frames, unless more were asked for" {
    for row in "PHASE_STACKS=16 8" "PHASE_STACKS=20 20" "PHASE_STRATEGY=debug 16"; do
        run -134 checked "${row% *}" ./bad_frees deep
        expect_report "last.freed | (map(select(.inlined | not)) | length) == ${row#* } and last.cut"
    done
}

@test "a double free admits that the program overwrote its history" {
    run -134 checked ./bad_frees overwritten
    expect_report 'last | .event == "double-free" and (.freed // []) == [] and (tostring | test("overwr"))'
}

@test "realloc of a freed block is a double free" {
    run -134 checked ./bad_frees realloc_freed
    expect_report 'last | .event == "double-free" and (.freed | names("first_free"))'
}

@test "realloc to zero bytes is the first free" {
    run -134 checked ./bad_frees after_realloc_to_zero
    expect_report 'last | .event == "double-free" and .freed[0].function == "after_realloc_to_zero"'
}

@test "an address inside a block names the block" {
    for place in "100 1" "100 32" "3000 2992" "100000 65536" "9000000 8000000"; do
        read -r size offset <<<"$place"
        is_invalid inside inside "$size" "$offset"
        expect_report "last | .size == $size and (.message | gsub(\",\"; \"\") | contains(\"$offset byte\")) and
            (.allocated | names(\"make_block\"))"
    done
}

@test "an address on a stack is called so" {
    is_invalid stack on_stack
    is_invalid stack on_thread_stack
}

@test "a global or a literal is called so" {
    is_invalid global global
    is_invalid global literal
}

@test "a mapping of the program's own, or a wild address, is reported and never read" {
    is_invalid map mapped
    for address in 10 1000 7ffffffff000 deadbeefdeadbee0 fffffffffffffff0; do
        is_invalid "" wild $address
    done
}

@test "PHASE_BAD_FREE=report skips the free, and the heap stays sound" {
    for scene in twice overwritten "inside 100 32" on_stack global "wild 10"; do
        # shellcheck disable=SC2086 # a scene may have arguments
        run -0 checked PHASE_BAD_FREE=report ./bad_frees $scene
        expect_equal "$output" "went on"
        expect_report '(faults | length) == 1 and last.event == "exit" and leaks == []'
    done
}
