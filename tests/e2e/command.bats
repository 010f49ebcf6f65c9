#!/usr/bin/env bats
# phase run, phase mark and phase oom.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; inner shells expand their own variables
load command

setup() {
    cd "$BATS_TEST_TMPDIR" && compile command_scenes
}

@test "run names a leak's line, and leaves the streams and the status alone" {
    run -0 --separate-stderr phase run ./command_scenes leak
    [[ $output == "" && $stderr == *"> lose_name at $(line_of command_scenes.c 'the lost name')"* ]]
    run -3 --separate-stderr phase run --exitcode=9 -- bash -c 'read -r line; echo "$line $PYTHONMALLOC"; exit 3' <<<in
    expect_equal "$output" "in malloc"
    run -0 phase run --exitcode=9 ./command_scenes clean
    [[ $output == "libphase["*"]: no leaks in command_scenes" ]]
}

@test "run fails on a child's leak or fault that a script swallows" {
    script='./command_scenes leak && ./command_scenes leak && echo both passed; true'
    run -9 phase run --exitcode=9 --only=command_scenes -- bash -c "$script"
    expect_in_order "$output" "both passed" "50 bytes in 2 blocks leaked from 1 place in command_scenes (2 of 3 processes)"
    run -9 phase run --exitcode=9 --only=command_scenes -- bash -c './command_scenes free_twice; echo went on'
    expect_in_order "$output" "double free" "first freed here" make_block "also reported: 1 fault"
}

@test "every variable has a flag, which reaches the library" {
    help=$(phase run --help)
    for variable in $(phase help variables | grep -o '^  PHASE_[A-Z_]*'); do
        flag=${variable#PHASE_} flag=${flag,,}
        [[ $help == *"--${flag//_/-}"* ]]
    done
    run -0 phase run --bad-free=report --stacks=1 ./command_scenes free_twice
    expect_in_order "$output" "double free" "stack cut short"
}

@test "every flag is in the manual and in the docs" {
    for command in mark report diff oom run; do
        for flag in $(phase $command --help | sed "/The library's options/,\$d" | grep -oP '^ +(-., )?\K--[a-z-]+'); do
            [[ $flag != --help && $flag != --usage ]] || continue
            grep -qF -- "${flag//-/\\-}" "$ROOT/man/phase.1"
            grep -qF -- "$flag" "$ROOT/docs/command.md"
        done
    done
}

@test "run's own errors have statuses of their own" {
    run -125 phase run --stacks=many true
    [[ $output == *--stacks*"1 to 128"* ]]
    echo 'race:x' >bad.supp
    run -125 phase run --suppress=bad.supp true
    [[ $output == *"bad.supp:1:"* ]]
    run -125 phase run
    run -126 phase run ./bad.supp
    run -127 phase run ./missing
    run -2 phase frobnicate
}

@test "--report saves each process's reports, and leaves no temporary file" {
    mkdir tmp
    TMPDIR=tmp run -0 phase run --report='%e.%p.json' -- bash -c './command_scenes leak; true'
    [[ $output == *"25 bytes in 1 block leaked"* && $output != *lose_name* ]]
    cat command_scenes.[0-9]*.json >"$REPORT"
    expect_report 'map(.event) == ["start", "exit"] and lost_bytes == 25'
    rmdir tmp
    phase run --format=json ./command_scenes leak 2>"$REPORT"
    expect_report 'map(.event) == ["start", "exit"] and lost_bytes == 25'
    run -0 phase run --report=no/such/folder ./command_scenes leak
    expect_in_order "$output" "cannot write no/such/folder" lose_name
}

@test "--output saves the merged report by its ending, and replaces the last" {
    echo old >saved.json
    run -0 phase run -o saved.json --only=command_scenes -- bash -c './command_scenes leak; ./command_scenes leak 2; true'
    [[ $output == *lose_name* ]]
    mv saved.json "$REPORT"
    expect_report 'map(.event) == ["exit"] and lost_bytes == 75'
    run -125 phase run -o no/such/folder.html touch ran
    run -125 phase run -o leaks.json.gz touch ran
    [[ $output == *"no format has that ending"* && ! -e ran ]]
}

@test "--report does not follow another user's link" {
    chmod 1777 .
    touch precious
    ln -s precious planted
    chown -h $((EUID + 1)) planted 2>/dev/null || skip "only root can give a link to another user"
    run -0 phase run --report=planted ./command_scenes leak
    [[ $output == *"cannot write planted"*lose_name* && ! -s precious ]]
}

@test "run says when a process ended with no check" {
    run -137 phase run ./command_scenes killed
    expect_in_order "$output" "command_scenes went unchecked: it was killed by signal 9" "no process was checked"
    run -0 phase run -- bash -c './command_scenes killed; true'
    expect_in_order "$output" "command_scenes went unchecked" "1 unchecked"
}

@test "run says when preloading cannot work" {
    compile command_scenes -static
    run -9 phase run --exitcode=9 ./command_scenes leak
    [[ $output == *"statically linked"* && $output != *"no leaks"* ]]
    compile command_scenes -DOWN_MALLOC
    run -9 phase run --exitcode=9 ./command_scenes leak
    [[ $output == *"its own malloc"* && $output != *"no leaks"* ]]
}

@test "run says that a setuid program cannot be checked" {
    chown $((EUID + 1)) command_scenes 2>/dev/null || skip "only root can make a program setuid to another user"
    chmod u+s command_scenes
    run -0 phase run ./command_scenes clean
    [[ $output == *"it is setuid"* && $output != *"no leaks"* ]]
}

@test "run finds its library in a folder with a blank" {
    mkdir 'my tools'
    cp "$BUILD/phase" "$LIBRARY" 'my tools'
    run -0 'my tools/phase' run ./command_scenes leak
    [[ $output == *lose_name* ]]
}

@test "mark prints a live report, and the process goes on" {
    in_background env LD_PRELOAD="$LIBRARY" PHASE_SIGNAL=USR2 ./command_scenes leak_and_wait
    pid=$(await_ready)
    run -0 phase mark "$pid"
    expect_in_order "$output" "libphase[$pid]: live report: 25 bytes in 1 block leaked" lose_name
    phase mark --format=json "$pid" >"$REPORT"
    expect_report 'map(.event) == ["live"]'
}

@test "mark takes the pid of phase run for that of its program" {
    in_background "$BUILD/phase" run ./command_scenes leak_and_wait
    pid=$(await_ready)
    [[ -e /proc/$pid/task/$pid/children ]] || skip "this kernel does not list a process's children"
    run -0 phase mark "$background"
    [[ $output == "libphase[$pid]: live report"* ]]
}

@test "mark never signals a process that is not listening" {
    cp command_scenes libphase
    for program in "./libphase" "env LD_PRELOAD=$LIBRARY ./command_scenes"; do
        rm -f out
        # shellcheck disable=SC2086 # a command and its arguments
        in_background $program leak_and_wait
        pid=$(await_ready)
        run -2 strace -o calls -e trace=%signal "$BUILD/phase" mark "$pid"
        [[ $output == *"not listening"* ]]
        run -1 grep -E 'kill|queue' calls
        kill "$pid"
        finish
    done
    run -2 phase mark "$pid"
    [[ $output == *"No such process"* ]]
    run -2 phase mark 0
}

@test "mark gives up on a stopped process" {
    in_background env LD_PRELOAD="$LIBRARY" PHASE_INTERVAL=request ./command_scenes leak_and_wait
    pid=$(await_ready)
    kill -STOP "$pid"
    wait_until is_stopped "$pid"
    run -2 phase mark --timeout=200ms "$pid"
    [[ $output == *"did not answer in time"* ]]
    kill -CONT "$pid"
    run -0 phase mark "$pid"
}

@test "oom finds the planted leak, crash and abort, each with a command that repeats it" {
    run -1 phase oom -- ./command_scenes error_paths "it's"
    expect_in_order "$output" "leak: 111 bytes in 1 block" "222 bytes failed" leaks_on_failure "Leak 1: 111 bytes" \
        "crash: signal 11" crashes_on_failure "abort: signal 6" aborts_on_failure \
        "leaked 1, crashed 1, aborted 1, hung 0"
    mapfile -t repeats < <(sed -n 's/^repeat: //p' <<<"$output")
    run -0 eval "${repeats[0]}"
    [[ $output == *"111 bytes in 1 block"* ]]
    run -139 eval "${repeats[1]}"
    run -1 phase oom --allow-abort ./command_scenes error_paths
    [[ $output == *"aborted 0"* ]]
    run -0 phase oom --last=2 ./command_scenes error_paths
}

@test "oom finds a hang, and a crash that a parent swallows" {
    run -1 phase oom --timeout=2s ./command_scenes hangs_on_failure
    expect_in_order "$output" "hang: still running" hangs_on_failure "hung 1"
    run -1 phase oom ./command_scenes error_paths_in_child
    expect_in_order "$output" "crash: a process ended with no exit check" crashes_on_failure
}

@test "oom does not take a daemon that it had to kill for a crash" {
    run -0 phase oom ./command_scenes handles_failure_in_daemon
    [[ $output == *"handled 1,"* ]]
}

@test "oom runs to the end on a real program" {
    run phase oom -- sort "$ROOT/Makefile"
    ((status <= 1))
    [[ ${lines[-1]} =~ "stacks failed in turn: "[1-9] ]]
}

@test "oom refuses a program that fails by itself" {
    run -2 phase oom ./command_scenes free_twice
    [[ $output == *"even when nothing fails"* ]]
}
