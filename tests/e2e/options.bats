#!/usr/bin/env bats
# What each PHASE_ variable does to a run. tests/unit/options.c covers how values are written.
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" && compile leaks
}

@test "a bad value stops the program before main, with one line" {
    run --separate-stderr preloaded PHASE_STACKS=200 ./leaks none
    ((status > 0 && status < 128))
    expect_equal "$output|${#stderr_lines[@]}" "|1"
    expect_in_order "$stderr" PHASE_STACKS 200 "1 to 128"
}

@test "a bad value stops a program that never allocates" {
    run ! preloaded PHASE_LEAKS=some true
    expect_in_order "$output" PHASE_LEAKS "lost, all or off"
}

@test "a near miss gets a warning, and another PHASE_ name is ignored" {
    run -0 --separate-stderr preloaded PHASE_EXIT_CODE=3 PHASE_OF_MOON=full ./leaks none
    expect_equal "$output|${#stderr_lines[@]}" "done|1"
    expect_in_order "$stderr" PHASE_EXIT_CODE PHASE_EXITCODE
}

@test "PHASE_HELP lists the variables" {
    run -0 preloaded PHASE_HELP=1 ./leaks none
    expect_in_order "$output" PHASE_STRATEGY PHASE_STACKS PHASE_FAIL PHASE_HELP
}

@test "PHASE_STACKS sets the depth, and a stack that was cut says so" {
    for depth in 1 2 16 128; do
        checked PHASE_STACKS=$depth ./leaks deep
        expect_report "leaks[0].stack | (map(select(.inlined | not)) | length) == $depth and last.cut"
    done
    checked ./leaks one
    expect_report 'leaks[0].stack | leads_to_main("lose_small") and (last.cut | not)'
}

@test "PHASE_STACKS=off still finds leaks and bad frees" {
    checked PHASE_STACKS=off ./leaks two
    expect_report 'lost_blocks == 2 and lost_bytes == 5100'
    compile bad_frees
    run -134 checked PHASE_STACKS=off ./bad_frees twice
    expect_report 'last.event == "double-free"'
}

@test "PHASE_LEAKS=all reports the program's reachable blocks, and not stdio's" {
    checked PHASE_LEAKS=all ./leaks reachable
    expect_report 'leaks | map([.bytes, .reachable]) == [[77, true]]'
}

@test "PHASE_LEAKS=all leaves out the C++ runtime's own blocks" {
    compile new_failure
    checked PHASE_LEAKS=all ./new_failure every_form
    expect_report clean
}

@test "PHASE_LEAKS=off reports nothing" {
    run -0 preloaded PHASE_LEAKS=off PHASE_EXITCODE=9 ./leaks one
    expect_equal "$output" "done"
}

@test "PHASE_EXITCODE replaces only a zero status, and loses no output" {
    run -23 --separate-stderr preloaded PHASE_EXITCODE=23 ./leaks one
    expect_equal "$output" "done"
    run -7 preloaded PHASE_EXITCODE=23 ./leaks fails
    run -0 preloaded PHASE_EXITCODE=23 ./leaks none
    run -23 checked PHASE_EXITCODE=23 ./leaks exits_at_once
}

@test "PHASE_FORMAT=json works on standard error" {
    preloaded PHASE_FORMAT=json ./leaks one 2>"$REPORT"
    expect_report 'lost_bytes == 100'
}

@test "PHASE_REPORT expands %e, %p and %%, and takes the report off standard error" {
    run -0 preloaded PHASE_REPORT='%e-100%%.%p' ./leaks one
    expect_equal "$output" "done"
    files=(leaks-100%.*)
    expect_in_order "$(<"${files[0]}")" "[${files[0]##*.}]" lose_small
}

@test "a relative PHASE_REPORT holds when the program or its descendants change folder" {
    mkdir -p '50%p/below' && cd '50%p'
    preloaded PHASE_FORMAT=json PHASE_REPORT=out.json ../leaks moves
    preloaded PHASE_FORMAT=json PHASE_REPORT=out.json PHASE_ONLY=leaks.c bash -c 'cd below && ../../leaks one; true'
    REPORT=out.json expect_report 'lost_bytes == 200'
}

@test "parallel processes append whole reports" {
    seq 40 | checked PHASE_ONLY=leaks.c xargs -P 8 -I{} ./leaks deep
    expect_report 'lost_blocks == 40'
}

@test "a report that cannot reach its path goes to standard error, with the cause" {
    run -0 preloaded PHASE_REPORT=no/such/folder ./leaks one
    expect_in_order "$output" no/such/folder "No such file or directory" lose_small
    run -0 preloaded PHASE_REPORT="$PWD" ./leaks one
    expect_in_order "$output" "Is a directory" lose_small
}

@test "PHASE_SUPPRESS matches a function, a file or a module, and a suppressed leak does not fail the run" {
    for pattern in lose_small 'leaks.c$' '/lea*s$'; do
        echo "leak:$pattern" >known
        run -0 preloaded PHASE_SUPPRESS=known PHASE_EXITCODE=9 ./leaks one
        expect_equal "$output" "done"
    done
}

@test "suppressions may have CRLF, a byte-order mark, comments and blank lines" {
    printf '\xef\xbb\xbf# known\r\n\r\n  leak:^lose_big$  \r\n' >known
    checked PHASE_SUPPRESS=known ./leaks two
    expect_report 'lost_bytes == 100 and last.suppressed_bytes == 5000'
}

@test "a bad or missing suppressions file stops the program, and is named" {
    printf 'leak:a\n\nlake:b\n' >known
    run ! preloaded PHASE_SUPPRESS=known ./leaks none
    expect_equal "${#lines[@]}" 1
    expect_in_order "$output" known:3 lake:b
    run ! preloaded PHASE_SUPPRESS=absent ./leaks none
    expect_in_order "$output" absent "No such file"
}

@test "PHASE_ONLY selects by function, file, module or program" {
    checked PHASE_ONLY='nothing, lose_big' ./leaks two
    expect_report 'lost_bytes == 5000'
    for pattern in fixture.h libc.so '^leaks$'; do
        checked PHASE_ONLY="$pattern" ./leaks two
        expect_report 'lost_bytes == 5100'
    done
}

@test "a whole make check fails only on the user's own leak" {
    # shellcheck disable=SC2016 # make's syntax
    printf '%s\n' 'check:' $'\tcc -g -w -pthread -I"$(TESTS)" -D_GNU_SOURCE "$(TESTS)/programs/leaks.c" -o mine' \
        $'\tperl -e1 && sort Makefile >/dev/null' $'\t./mine $(SCENE)' >Makefile
    run -0 preloaded PHASE_ONLY='^mine$' PHASE_EXITCODE=23 make --silent check TESTS="$ROOT/tests" SCENE=none
    expect_equal "$output" "done"
    run -2 preloaded PHASE_ONLY='^mine$' PHASE_EXITCODE=23 make --silent check TESTS="$ROOT/tests" SCENE=one
    expect_in_order "$output" lose_small "Error 23"
}
