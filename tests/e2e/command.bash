# Shared by the suites of the `phase` command.
load helpers

phase() {
    timeout --foreground -s KILL 60 "$BUILD/phase" "$@"
}

# save FILE COMMAND...: the command's JSON reports.
save() {
    checked "${@:2}" || true
    mv "$REPORT" "$1"
}

# generate RECORDS: prints a large report. See report_generate.c.
generate() {
    compile report_generate && ./report_generate "$1"
}

# line_of FILE TEXT: where a comment stands in a test program, as a report shows it.
line_of() {
    echo "$ROOT/tests/programs/$1:$(grep -nF "$2" "$ROOT/tests/programs/$1" | cut -d: -f1)"
}

# lacks MESSAGE: skips a test that needs something too large to ask everyone to install. CI has it all.
lacks() {
    [[ -n ${CI:-} ]] || skip "$1"
    echo "$1"
    return 1
}

needs() {
    command -v "$1" >/dev/null || lacks "$1 is missing: scripts/deps viewers"
}

# in_background COMMAND...: its output goes to ./out and ./err, and its pid to $background.
in_background() {
    "$@" <&0 >out 2>err 3>&- &
    background=$!
}

# Prints the pid that a scene of command_scenes.c announces.
await_ready() {
    wait_until grep -q 'ready [0-9]' out && grep -o 'ready [0-9]*' out | cut -d' ' -f2
}

is_stopped() {
    [[ $(ps -o stat= -p "$1") == T* ]]
}

# finish: waits for the background command, and leaves its status in $status.
# shellcheck disable=SC2034
finish() {
    status=0
    wait "$background" || status=$?
    background=
}

teardown() {
    [[ -z ${background:-} ]] || { kill -KILL "$background" && wait "$background"; } 2>/dev/null || true
}
