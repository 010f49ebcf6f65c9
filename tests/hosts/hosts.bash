# For tests that run other people's programs. HOST_STRATEGY=arena tries them under another strategy.
# shellcheck source=../e2e/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers.bash"

TIME_LIMIT=900

LOGS=${BATS_TEST_TMPDIR:-} AS_USER=()

# The three launchers take [VARIABLE=VALUE...] COMMAND...
plain() {
    timeout -s KILL "$TIME_LIMIT" "${AS_USER[@]}" env "$@"
}

# Adds to $REPORT.
hosted() {
    plain LD_PRELOAD="$LIBRARY" PHASE_STRATEGY="${HOST_STRATEGY:-pool}" PHASE_FORMAT=json PHASE_REPORT="$REPORT" "$@"
}

under_valgrind() {
    plain "${VALGRIND[@]}" --trace-children=yes --log-file="$LOGS/valgrind.%p" "$@"
}

# same_output FUNCTION: the function gets `plain` or `hosted` to put before its commands, and an empty folder.
same_output() {
    local launcher
    for launcher in plain hosted; do
        mkdir $launcher && cd $launcher || return
        "$1" $launcher >../$launcher.output
        cd ..
    done
    [[ -s plain.output ]]
    diff plain.output hosted.output
}

# valgrind_losses PROGRAM: prints the blocks and the bytes that its processes definitely or indirectly lost.
valgrind_losses() {
    awk -v wanted="$1" '/== Command: / { program = $3; sub(/.*\//, "", program) }
        program == wanted && /(definitely|indirectly) lost: / { gsub(/,/, ""); bytes += $4; blocks += $7 }
        END { print blocks + 0, bytes + 0 }' "$LOGS"/valgrind.*
}

# valgrind_confirms FUNCTION: no program in $REPORT lost more than it does when the function runs under valgrind.
valgrind_confirms() {
    local program blocks bytes their_blocks their_bytes losses
    expect_report '(events("exit") | length) > 0 and faults == []'
    losses=$(report 'events("exit") | group_by(.program)[] | select(leaks != []) |
        "\(lost_blocks) \(lost_bytes) \(.[0].program)"')
    [[ -n $losses ]] || return 0
    mkdir valgrind && cd valgrind || return
    "$1" under_valgrind >/dev/null
    cd ..
    while read -r blocks bytes program; do
        read -r their_blocks their_bytes < <(valgrind_losses "$program")
        echo "$program: we report $blocks blocks and $bytes bytes; valgrind $their_blocks and $their_bytes"
        ((blocks <= their_blocks && bytes <= their_bytes))
    done <<<"$losses"
}

# start_server LAUNCHER COMMAND...: teardown stops it if the test does not.
start_server() {
    "$@" >server.log 2>&1 3>&- &
    SERVER=$!
}

wait_for_server() {
    wait "$SERVER" || { cat server.log && false; }
    SERVER=
}

kill_tree() {
    local child children
    children=$(pgrep -P "$1") || true
    kill -KILL "$1" 2>/dev/null || true
    for child in $children; do
        kill_tree "$child"
    done
}

teardown() {
    [[ -z ${SERVER:-} ]] || kill_tree "$SERVER"
    [[ -z ${OPEN_FOLDER:-} ]] || rm -rf "$OPEN_FOLDER"
}

# For servers that drop root: a folder, a library and a report file that any user can reach.
use_open_folder() {
    OPEN_FOLDER=$(mktemp -d)
    chmod 755 "$OPEN_FOLDER"
    cp "$LIBRARY" "$OPEN_FOLDER"
    LIBRARY=$OPEN_FOLDER/libphase.so REPORT=$OPEN_FOLDER/report.json LOGS=$OPEN_FOLDER
    cd "$OPEN_FOLDER" || return
}

run_as_ordinary_user() {
    ((EUID == 0)) || return 0
    AS_USER=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    chown nobody "$OPEN_FOLDER"
}
