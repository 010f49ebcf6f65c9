#!/usr/bin/env bats
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" && compile leaks
}

@test "a privileged program ignores every option" {
    ((EUID == 0)) || skip "only root can give a program to another group"
    compile privileged "$LIBRARY" -Wl,-rpath,"$BUILD"
    run -23 env PHASE_EXITCODE=23 ./privileged
    chgrp 65534 privileged && chmod g+s privileged
    run -0 env PHASE_REPORT=planted PHASE_EXITCODE=23 PHASE_HELP=1 PHASE_STACKS=bad PHASE_FAIL=1+ PHASE_STAKS=1 \
        ./privileged
    [[ $output == *"secure: 1"* && $output != *PHASE_STRATEGY* && $output != *PHASE_STAKS* && ! -e planted ]]
}

@test "a report file is private to its user" {
    umask 0
    checked ./leaks one
    expect_equal "$(stat -c %a "$REPORT")" 600
}

# Makes a folder like /tmp, and a file that an attacker would like to see written to.
make_shared_folder() {
    ((EUID == 0)) || skip "only root can plant a file as another user"
    mkdir -m 1777 shared
    echo precious >victim
}

@test "a symlink planted in a shared folder is not followed" {
    make_shared_folder
    ln -s ../victim shared/existing
    ln -s ../created shared/dangling
    chown --no-dereference 65534 shared/*
    for name in existing dangling; do
        run -0 preloaded PHASE_REPORT=shared/$name ./leaks one
        expect_in_order "$output" shared/$name lose_small
    done
    [[ $(<victim) == precious && ! -e created ]]
}

@test "a file that another user planted in a shared folder gets no report" {
    make_shared_folder
    install -m 666 -o 65534 /dev/null shared/report
    run -0 preloaded PHASE_REPORT=shared/report ./leaks one
    expect_in_order "$output" shared/report lose_small
    [[ ! -s shared/report ]]
}

@test "reports hold no block contents" {
    for format in text json; do
        run -0 preloaded SECRET=swordfish PHASE_FORMAT=$format PHASE_LEAKS=all PHASE_STATS=1 ./leaks secret
        expect_in_order "$output" strdup
        [[ $output != *sword* && ${output// /} != *73776f7264* ]]
    done
}

@test "nothing contacts the network, though a stripped program's debug information is on offer" {
    strip leaks -o stripped
    mkdir server
    for program in leaks stripped; do
        run -0 strace -f -A -o trace -e trace=%network,openat -E LD_PRELOAD="$LIBRARY" \
            -E DEBUGINFOD_URLS="file://$PWD/server" ./$program one
        expect_in_order "$output" "100 bytes"
    done
    grep -q libdw trace
    run -1 grep -E 'socket\(|connect\(|debuginfod|/server' trace
}
