#!/usr/bin/env bats
# Under phase run, a program gets the signals, the terminal and the rights that it would get without.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; inner shells expand their own variables
load command

setup() {
    cd "$BATS_TEST_TMPDIR" && compile command_scenes
}

# Starts a shell command on a terminal of its own. What is written to descriptor 5 is typed there.
on_terminal() {
    mkfifo keys
    exec 5<>keys
    in_background env --default-signal=INT,QUIT,TSTP NO_COLOR=1 SHELL=/bin/sh script -qfec "$1" /dev/null <keys
}

@test "run passes signals on" {
    in_background "$BUILD/phase" run ./command_scenes await_signal
    await_ready
    kill -USR1 "$background"
    finish
    expect_equal "$status" "$(kill -l USR1)"
}

@test "terminated, run gets a live report and then dies by the same signal" {
    in_background "$BUILD/phase" run ./command_scenes leak_and_wait
    await_ready
    kill -TERM "$background"
    finish
    expect_equal "$status" 143
    expect_in_order "$(cat err)" "live report: 25 bytes in 1 block leaked" lose_name "ended by SIGTERM"
}

@test "Ctrl-C at a terminal gets a live report from a script's child" {
    on_terminal "exec '$BUILD/phase' run -- sh -c './command_scenes leak_and_wait; true'"
    await_ready
    printf '\003' >&5
    finish
    expect_equal "$status" 130
    expect_in_order "$(cat out)" "live report" lose_name
}

@test "a program under run can read the terminal, and gives it back" {
    on_terminal "'$BUILD/phase' run -- sed 's/^/got /; q'; read -r word; echo \"then \$word\""
    printf 'one\ntwo\n' >&5
    finish
    expect_in_order "$(cat out)" "got one" "then two"
}

@test "Ctrl-Z stops the program, and fg resumes it" {
    on_terminal "bash --norc +o history -i"
    echo "'$BUILD/phase' run ./command_scenes leak_and_wait" >&5
    pid=$(await_ready)
    printf '\032' >&5
    wait_until grep -q Stopped out
    is_stopped "$pid"
    echo 'fg' >&5
    is_running() { ! is_stopped "$1"; }
    wait_until is_running "$pid"
    printf '\003' >&5
    wait_until grep -q lose_name out
    echo exit >&5
    finish
}

@test "a program that ignores SIGTTIN reads the terminal, and Ctrl-C then still gets a report and stops the script" {
    echo 'trap "" TTIN; read -r word; echo "got $word"; ./command_scenes leak_and_wait; touch went_on' >steps
    on_terminal "exec '$BUILD/phase' run -- sh steps"
    echo one >&5
    await_ready
    printf '\003' >&5
    finish
    expect_equal "$status" 130
    expect_in_order "$(cat out)" "got one" "live report" lose_name "ended by SIGINT"
    [[ ! -e went_on ]]
}

@test "a program that makes its own process group reads the terminal, before and after Ctrl-Z" {
    on_terminal "bash --norc +o history -i"
    echo "echo ready \$\$; '$BUILD/phase' run timeout 60 sed -u 's/^/got /'" >&5
    await_ready
    echo one >&5
    wait_until grep -q 'got one' out
    printf '\032' >&5
    wait_until grep -q Stopped out
    printf 'fg\ntwo\n' >&5
    wait_until grep -q 'got two' out
    printf '\004' >&5
    wait_until grep -q '2 processes' out
    echo exit >&5
    finish
}

@test "a pager after such a program gets the terminal back" {
    mkfifo gate
    echo 'until [ $(ps -o tpgid= -p $$) = $PPID ]; do sleep 0.05; done; echo lent; read -r _ <gate' >program
    echo 'read -r _; read -r word </dev/tty; echo "got $word"; echo >gate; cat' >pager
    on_terminal "bash --norc +o history -i"
    printf '%s\n' "'$BUILD/phase' run timeout 60 sh program | sh pager; exit" one >&5
    wait_until grep -q 'got one' out
    finish
}

@test "as a container's first process, run reaps orphans" {
    unshare --pid --fork --mount-proc true 2>/dev/null || skip "pid namespaces are not allowed here"
    run -0 timeout -s KILL 60 unshare --pid --kill-child --mount-proc "$BUILD/phase" run -- \
        sh -c 'orphan=$(sleep 0.1 & echo $!); while kill -0 "$orphan"; do sleep 0.05; done'
}

@test "a signal to the whole group arrives once" {
    in_background setsid "$BUILD/phase" run ./command_scenes count_signals
    pid=$(await_ready)
    # Held, so that the program has dealt with its own copy before phase could send another.
    wait_until pgrep -P "$background" -x witness
    kill -STOP "$background"
    kill -USR1 -- "-$background"
    wait_until grep -qx 1 out
    kill -CONT "$background"
    kill -USR2 "$background"
    wait_until grep -qx '1*2' out
    expect_equal "$(tail -n 1 out)" 12
}

@test "SIGTERM to the whole group, as from timeout, gets a live report from a busy program" {
    in_background timeout 60 "$BUILD/phase" run ./command_scenes leak_and_churn
    await_ready
    kill -ALRM "$background"
    finish
    expect_equal "$status" 124
    expect_in_order "$(cat err)" "live report" lose_name "ended by SIGTERM"
}

@test "a program sees the default action, and its own handler runs and may call _exit" {
    in_background "$BUILD/phase" run ./command_scenes exit_on_term
    await_ready
    kill -TERM "$background"
    finish
    expect_equal "$status" 15
    expect_in_order "$(cat err)" "live report" lose_name "_exit was called from a signal handler"
}

@test "a one-shot handler that raises the signal again still gets a live report" {
    in_background "$BUILD/phase" run ./command_scenes raise_on_term
    await_ready
    kill -TERM "$background"
    finish
    expect_equal "$status" 143
    expect_in_order "$(cat err)" "live report" lose_name "ended by SIGTERM"
}

@test "a process that outlives run gets a live report, and afterwards prints only faults, as text" {
    mkfifo started gate
    run -0 phase run -- sh -c '{ echo >started; read -r _ <gate; ./command_scenes leak; ./command_scenes free_twice
        touch over; } >late 2>&1 3>&- & read -r _ <started'
    echo >gate
    [[ $output == *"sh had no exit check"*"it is still running"* ]]
    wait_until test -e over
    [[ $(head -n 1 late) == "libphase["*"]: double free"* ]]
    run -1 grep -E 'lose_name|"version"|cannot write' late
}

@test "a child that has not reported when the program ends is listed" {
    phase run ./command_scenes leave_raw_child >out 2>err 3>&-
    pid=$(await_ready)
    kill -KILL "$pid"
    expect_in_order "$(cat err)" "libphase[$pid]: command_scenes went unchecked: it is still running" "1 unchecked process"
}

@test "a daemon that overwrites its environment gets a live report too" {
    phase run ./command_scenes leave_titled_child >out 2>err 3>&-
    kill -KILL "$(await_ready)"
    expect_in_order "$(cat err)" lose_name "it is still running"
}

@test "calls that need a single thread succeed, and the process listens again afterwards" {
    in_background "$BUILD/phase" run ./command_scenes unshare_often
    run -0 phase mark "$(await_ready)"
    [[ $output == *lose_name* ]]
}

@test "a program can enter a user namespace" {
    unshare --user true 2>/dev/null || skip "user namespaces are not allowed here"
    run -0 phase run -- unshare --user --map-root-user --pid --fork ./command_scenes leak
    [[ $output == *lose_name* && $output != *"cannot be started"* ]]
}

@test "a program can keep its capabilities while it changes user" {
    ((EUID == 0)) || skip "only root can change user"
    run -0 --separate-stderr phase run -- setpriv --reuid=65534 --regid=65534 --clear-groups id -u
    expect_equal "$output" 65534
}

@test "--no-listen adds no thread and no handler" {
    show=(grep -E '^(Threads|SigCgt)' /proc/self/status)
    run -0 --separate-stderr phase run --no-listen -- "${show[@]}"
    expect_equal "$output" "$("${show[@]}")"
}
