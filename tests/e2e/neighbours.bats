#!/usr/bin/env bats
# The check at exit, beside debuggers, other preloaded libraries and threads that never rest.
load helpers

@test "it works under strace" {
    compile restless
    run -0 strace -f -o /dev/null -E LD_PRELOAD="$LIBRARY" ./restless busy
    expect_in_order "$output" "4,321 bytes in 1 block leaked" lose_block
}

# debugged COMMAND...
debugged() {
    timeout -s KILL 60 gdb -nx -batch -iex 'set debuginfod enabled off' -ex "set exec-wrapper env LD_PRELOAD=$LIBRARY" \
        -ex run -ex backtrace --args "$@"
}

@test "it works under gdb, which is not stopped by the scan" {
    compile restless
    run debugged ./restless busy
    expect_in_order "$output" "4,321 bytes in 1 block leaked" lose_block "exited normally"
}

@test "gdb stops at a double free, with the program's frames on the stack" {
    compile bad_frees
    run debugged ./bad_frees twice
    expect_in_order "$output" "double free" SIGABRT second_free main
}

@test "it works before and after a library that wraps libc" {
    compile libc_wrapper -shared -fPIC
    compile leaks
    for order in "$LIBRARY $PWD/libc_wrapper" "$PWD/libc_wrapper $LIBRARY"; do
        checked LD_PRELOAD="$order" ./leaks forks
        expect_report 'lost_bytes == 5100 and (leaks[0].stack | leads_to_main("lose_big"))'
    done
}

@test "threads that move pointers and unmap memory cause no false leak" {
    compile restless
    for delay in $(seq 0 100 3900); do
        checked PHASE_STACKS=off ./restless busy "$delay"
        expect_report 'lost_bytes == 4321'
    done
}

@test "when those threads also block every signal, the answer is right or unchecked" {
    compile restless
    for delay in $(seq 0 400 3900); do
        checked PHASE_STACKS=off ./restless deaf "$delay"
        expect_report 'lost_bytes == 4321 or last.event == "unchecked"'
    done
}

@test "thread ids that look like addresses hide no root" {
    isolated=(unshare --map-root-user --pid --fork --mount-proc)
    "${isolated[@]}" true || skip "pid namespaces are not allowed here"
    compile restless
    preloaded LD_PRELOAD= "${isolated[@]}" env LD_PRELOAD="$LIBRARY" PHASE_FORMAT=json ./restless renumbered 2>"$REPORT"
    expect_report 'lost_bytes == 4321'
}

@test "a service manager's seccomp filter does not make the check fatal" {
    compile leaks && compile service_filter
    timeout -s KILL 60 ./service_filter env LD_PRELOAD="$LIBRARY" PHASE_FORMAT=json PHASE_REPORT="$REPORT" \
        ./leaks held_by_shared_memory
    expect_report 'lost_bytes == 100'
}
