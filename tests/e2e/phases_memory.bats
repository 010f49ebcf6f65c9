#!/usr/bin/env bats
# Phases give memory back, and take little of their own.
load phases

setup() {
    cd "$BATS_TEST_TMPDIR" && link_with_library phase_memory
}

# grows_less_than KIB [VARIABLE=VALUE...] COMMAND...
grows_less_than() {
    run -0 passes "${@:2}"
    echo "grew by $output KiB: ${*:2}"
    ((output < $1))
}

@test "ten thousand phases can be open: under 1 KiB each when empty, under 12 KiB with a few blocks" {
    grows_less_than 10000 ./phase_memory many_open 0
    grows_less_than 120000 ./phase_memory many_open 5
}

@test "a million names, and five million marks, take bounded memory" {
    grows_less_than 4096 ./phase_memory many_names
    grows_less_than 1024 ./phase_memory many_marks
}

@test "long churn inside a phase stays within twice the memory outside" {
    run -0 passes ./phase_memory churn 0
    outside=$output
    grows_less_than $((2 * outside)) ./phase_memory churn 1
    grows_less_than $((2 * outside)) PHASE_STRATEGY=arena ./phase_memory churn 1
}

@test "survivors are placed apart, so a burst goes back to the kernel" {
    grows_less_than 6000 ./phase_memory burst
}

@test "survivors that no stack predicts do not pin a span each" {
    grows_less_than 8000 ./phase_memory unpredictable_survivors
    grows_less_than 8000 PHASE_STACKS=off ./phase_memory unpredictable_survivors
}

@test "a thread's arenas and open phases go with it" {
    grows_less_than 4096 ./phase_memory many_threads
}
