#!/usr/bin/env bats
# The check at exit.
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" && compile leaks
}

@test "a clean program prints nothing" {
    run -0 preloaded ./leaks reachable
    expect_equal "$output" "done"
}

@test "a leak is named on standard error, and the exit status stays" {
    run -0 --separate-stderr preloaded ./leaks one
    expect_equal "$output" "done"
    expect_in_order "$stderr" "100 bytes in 1 block" lose_block fixture.h: lose_small leaks.c: main
}

@test "records come largest first" {
    checked ./leaks two
    expect_report 'leaks | map([.bytes, .stack[1].function]) == [[5000, "lose_big"], [100, "lose_small"]]'
}

@test "a lost cycle is one record" {
    checked ./leaks cycle
    expect_report 'leaks | map([.blocks, .bytes, .indirect_blocks]) == [[2, 64, 1]]'
}

@test "a pointer inside generated code holds its block" {
    checked ./leaks held_by_code
    expect_report clean
}

@test "a child forked while the loader was busy still reports" {
    run -0 timeout -s KILL 20 env LD_PRELOAD="$BUILD/libphase.so" ./leaks forks_in_loader
    [[ $output == *"leaked from 1 place"*lose_big* ]]
}

@test "a pointer in an epoll set holds its block" {
    checked ./leaks held_by_epoll
    expect_report clean
}

@test "bytes are those that the program asked for, at every size" {
    for stacks in 16 off; do
        run -0 checked PHASE_STACKS=$stacks ./leaks sizes
        expect_equal "$(report lost_bytes)" "$output"
    done
}

@test "an inlined function has its own frame and line" {
    checked ./leaks inlined
    line=$(grep -n 'the inlined line' "$ROOT/tests/programs/leaks.c" | cut -d: -f1)
    expect_report "leaks[0].stack | functions[:2] == [\"inlined_helper\", \"inlined\"] and .[0].line == $line"
}

@test "every report has the time, the command, and live and resident bytes" {
    checked ./leaks one
    expect_report 'last | .version == 1 and .pid > 0 and (.time - now | fabs) < 600 and .command == "./leaks one" and
        .live_bytes >= 100 and .resident_bytes > 0'
}

@test "a program that writes over its arguments keeps its name" {
    checked ./leaks retitles
    expect_report 'last.program == "leaks"'
}

@test "the library works alone in another folder" {
    cp "$LIBRARY" alone.so
    run -0 env LD_PRELOAD=./alone.so ./leaks one
    expect_in_order "$output" lose_small leaks.c:
}

@test "with a report file, a clean run shows that it was checked" {
    checked ./leaks none
    expect_report 'map(.event) == ["start", "exit"] and clean'
}

@test "a killed process leaves its start record and no verdict" {
    run -137 checked ./leaks is_killed
    expect_report 'map(.event) == ["start"]'
}

@test "with a report file, _exit and quick_exit are checked" {
    for scene in exits_at_once exits_quickly; do
        checked ./leaks $scene
        expect_report '(events("exit") | length) == 1 and lost_bytes == 100'
    done
}

@test "a shell that ends with _exit is checked" {
    checked sh -c :
    expect_report clean
}

@test "the check runs when the last thread is not the main one" {
    checked ./leaks main_thread_ends_first
    expect_report 'lost_bytes == 100'
}

@test "a forked child reports only what it allocated itself" {
    checked ./leaks forks
    expect_report '(events("exit") | map([.] | lost_bytes)) == [5000, 100] and (events("start") | length) == 2'
}

daemon_has_reported() {
    [[ $(report 'lost_bytes >= 5000') == true ]]
}

@test "a daemon takes over its parent's blocks" {
    checked ./leaks daemonizes
    wait_until daemon_has_reported
    expect_report '[events("exit") | last] | lost_bytes == 5100'
}

@test "so does one in a container, whose first session has no number" {
    isolated=(unshare --map-root-user --pid --fork --mount-proc)
    "${isolated[@]}" true || skip "pid namespaces are not allowed here"
    # The namespace lasts until the daemon, which holds the pipe, has ended.
    "${isolated[@]}" sh -c 'env "$@" 4>&1 | cat' sh LD_PRELOAD="$LIBRARY" PHASE_FORMAT=json PHASE_REPORT="$REPORT" \
        ./leaks daemonizes
    expect_report '[events("exit") | last] | lost_bytes == 5100'
}

@test "no descriptor is spent on keeping /dev/null" {
    expect_equal "$(preloaded ls /proc/self/fd 2>/dev/null)" "$(ls /proc/self/fd)"
}

@test "the report file is reached after every descriptor is closed" {
    checked ./leaks closes_everything
    expect_report 'lost_bytes == 100'
}

# Prints valgrind's count of definitely and indirectly lost blocks.
valgrind_lost_blocks() {
    "${VALGRIND[@]}" --log-file=valgrind.log "$@" >/dev/null
    sed -n 's/,//g; s/.*\(definitely\|indirectly\) lost: .* in \([0-9]*\) blocks/\2/p' valgrind.log |
        awk '{ sum += $1 } END { print sum + 0 }'
}

agrees_with_valgrind() {
    checked "$@" >/dev/null
    expect_equal "$1: $(report '[events("exit") | last // error("no check")] | lost_blocks')" \
        "$1: $(valgrind_lost_blocks "$@")"
}

@test "installed programs lose as many blocks as valgrind says" {
    seq 100 >numbers
    git init --quiet .
    agrees_with_valgrind ls -l
    agrees_with_valgrind bash -c true
    agrees_with_valgrind git status
    agrees_with_valgrind sqlite3 :memory: 'SELECT 1'
    agrees_with_valgrind /usr/bin/python3 -c pass
    agrees_with_valgrind sort numbers
    agrees_with_valgrind perl -e1
    agrees_with_valgrind sed s/1/2/ numbers
    agrees_with_valgrind grep -E '1|2+' numbers
    agrees_with_valgrind find . -name numbers
    agrees_with_valgrind tar -cf numbers.tar numbers
    agrees_with_valgrind jq . numbers
    agrees_with_valgrind lua5.4 -e 'print(1)'
    agrees_with_valgrind make --version
    agrees_with_valgrind as --version
    agrees_with_valgrind date
}
