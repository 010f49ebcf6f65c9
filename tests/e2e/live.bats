#!/usr/bin/env bats
# Reports from a process that goes on running: by signal, on a timer, and by LeakSanitizer's calls.
load phases

setup() {
    cd "$BATS_TEST_TMPDIR" && compile live_hosts
}

# start [VARIABLE=VALUE...] COMMAND...: runs it in the background, and sets $pid once it is ready.
start() {
    checked "$@" >output 2>&1 3>&- &
    wait_until has_lines 1 ready
    pid=$(head -n 1 ready)
}

has_live_reports() {
    (($(grep -c '"event":"live".*}$' "$REPORT") >= $1))
}

# ask PID COUNT: signals the process, and waits until there are that many live reports.
ask() {
    kill -USR2 "$1"
    wait_until has_live_reports "$2"
}

@test "each signal gets a report at once from an idle process, which goes on" {
    for scene in idle blocks_signals; do
        start PHASE_SIGNAL=USR2 ./live_hosts $scene
        ask "$pid" 1
        ask "$pid" 2
        expect_report 'events("live") | length == 2 and all(.leaks | map(.bytes) == [100] and (.[0].stack | names("idle")))'
        kill -KILL "$pid"
        rm ready
    done
}

@test "a timer reports on an idle process, under every strategy" {
    for settings in PHASE_STACKS=off "${STRATEGIES[@]}"; do
        # shellcheck disable=SC2086 # several settings
        start PHASE_INTERVAL=50ms $settings ./live_hosts idle
        wait_until has_live_reports 3
        kill -KILL "$pid"
        head -n 4 "$REPORT" >whole && mv whole "$REPORT"
        expect_report 'events("live") | length == 3 and all(.leaks | map(.bytes) == [100])'
        rm ready
    done
}

@test "a server's planted leak and its growing cache are both named" {
    mkfifo requests
    exec {requests}<>requests
    start PHASE_SIGNAL=USR2 sh -c 'exec ./live_hosts server <requests'
    for round in 1 2; do
        seq 100 >&"$requests"
        wait_until has_lines $((round * 100)) output
        ask "$pid" $round
    done
    expect_report 'events("live")[0].survivors[0].stack | names("load_table")'
    expect_report 'events("live")[1] | (.leaks | length == 1 and .[0].blocks == 200 and (.[0].stack | names("log_request")))
        and (.survivors[0] | .blocks == 200 and .grown_blocks == 100 and .stack[0].function == "add_to_cache")
        and (.survivors[] | select(.stack | names("load_table")) | .grown_bytes == 0)'
}

@test "reports and the signal neither cut a wait short nor keep it from ending" {
    passes PHASE_INTERVAL=30ms ./live_hosts waits
    expect_report 'events("live") != []'
    passes PHASE_SIGNAL=USR2 ./live_hosts waits signalled
    expect_report 'events("live") != []'
}

@test "the check at exit does not cut another thread's wait short" {
    passes ./live_hosts exits_during_wait
}

@test "a daemon that forks twice, closes everything, forks workers and drops privileges still reports" {
    start PHASE_SIGNAL=USR2 ./live_hosts real_daemon
    wait_until has_lines 3 ready
    count=0
    while read -r process; do
        ask "$process" $((++count))
    done <ready
    expect_report 'events("live") | map([.leaks[].bytes]) | sort == [[100], [200], [200]]'
    expect_report 'events("live") | map(.pid) | unique | length == 3'
}

@test "such a daemon also reports to the standard error that it closed" {
    preloaded PHASE_SIGNAL=USR2 ./live_hosts real_daemon 2>>log 3>&-
    wait_until has_lines 3 ready
    while read -r process; do
        kill -USR2 "$process"
        wait_until grep -q "libphase\[$process\]" log
    done <ready
}

@test "a program that takes the signal gets it, and the user is told" {
    for scene in takes_signal waits_for_signal "waits_for_signal signalfd"; do
        # shellcheck disable=SC2086 # a scene may have arguments
        start PHASE_SIGNAL=USR2 ./live_hosts $scene
        wait_until grep -q "handles signal 12 itself" "$REPORT"
        kill -USR2 "$pid"
        wait $!
        expect_equal "$(<output)" handled
        expect_report '(events("notice") | length == 1) and events("live") == []'
        rm ready
    done
}

@test "the reporting thread does not keep a finished process alive" {
    passes PHASE_SIGNAL=USR2 ./live_hosts main_thread_ends
}

@test "redis answers signals under load, and keeps serving" {
    port=$((20000 + RANDOM % 10000))
    start PHASE_SIGNAL=RTMIN+1 redis-server --bind 127.0.0.1 --port $port --save "" --pidfile ready
    wait_until grep -q "Ready to accept" output
    redis-benchmark -h 127.0.0.1 -p $port -c 4 -n 60000 -r 10000 -t set,get -q >benchmark 2>&1 3>&- &
    load=$!
    for count in 1 2 3 4 5; do
        kill -s RTMIN+1 "$pid"
        wait_until has_live_reports $count
    done
    wait $load
    expect_in_order "$(<benchmark)" "SET: " "requests per second" "GET: " "requests per second"
    expect_equal "$(redis-cli -h 127.0.0.1 -p $port ping)" PONG
    expect_report 'faults == [] and events("unchecked") == [] and (events("live") | all(.leaks == []))'
    expect_report 'events("live")[1:] | any(.survivors[0].grown_bytes > 0)'
}

@test "LeakSanitizer's calls excuse blocks, add roots and check on demand" {
    link_with_library lsan_calls
    for depth in PHASE_STACKS=16 PHASE_STRATEGY=debug; do
        run -0 checked $depth ./lsan_calls excuses
        expect_equal "$output" "0 1"
        expect_report '(events("live") | map([.leaks[].bytes]) == [[100]]) and lost_bytes == 100'
    done
    run -0 checked TURNED_OFF=1 ./lsan_calls excuses
    expect_equal "$output" "0 0"
    expect_report 'last.event == "unchecked"'
}

@test "__lsan_do_leak_check takes the place of the check at exit" {
    link_with_library lsan_calls
    run -0 checked ./lsan_calls checks_early
    expect_equal "$output" "went on"
    expect_report '(events("exit") | length == 1) and lost_bytes == 100'
    run -23 checked PHASE_EXITCODE=23 ./lsan_calls checks_early
    expect_equal "$output" ""
}
