# For tests that run other people's programs. HOST_STRATEGY=arena tries them under another strategy.
# shellcheck source=../e2e/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers.bash"

TIME_LIMIT=900

# hosted [VARIABLE=VALUE...] COMMAND...: adds to $REPORT.
hosted() {
    preloaded PHASE_STRATEGY="${HOST_STRATEGY:-pool}" PHASE_FORMAT=json PHASE_REPORT="$REPORT" "$@"
}

plain() {
    timeout -s KILL "$TIME_LIMIT" env "$@"
}

under_valgrind() {
    plain valgrind --leak-check=full --trace-children=yes --log-file="$BATS_TEST_TMPDIR/valgrind.%p" "$@"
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

# Prints "PROGRAM BLOCKS" for each program that valgrind saw: its definitely and indirectly lost blocks.
valgrind_losses() {
    awk '/== Command: / { program = $3; sub(/.*\//, "", program); lost[program] += 0 }
         /(definitely|indirectly) lost: / { gsub(/,/, ""); lost[program] += $(NF - 1) }
         END { for (program in lost) print program, lost[program] }' "$BATS_TEST_TMPDIR"/valgrind.*
}

# valgrind_confirms FUNCTION: no program in $REPORT lost more blocks than it does when the function runs under valgrind.
valgrind_confirms() {
    local program blocks confirmed losses
    expect_report '(events("exit") | length) > 0 and faults == []'
    losses=$(report 'events("exit") | group_by(.program)[] | "\(.[0].program) \(lost_blocks)"' | sed '/ 0$/d')
    [[ -n $losses ]] || return 0
    mkdir valgrind && cd valgrind || return
    "$1" under_valgrind >/dev/null
    cd ..
    while read -r program blocks; do
        confirmed=$(valgrind_losses | awk -v program="$program" '$1 == program { print $2 }')
        echo "$program: we report $blocks blocks, valgrind ${confirmed:-none}"
        ((blocks <= ${confirmed:-0}))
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
    LIBRARY=$OPEN_FOLDER/libphase.so REPORT=$OPEN_FOLDER/report.json
    cd "$OPEN_FOLDER" || return
}

# For runs that are too long for valgrind. known_leaks.supp says how each of its entries was confirmed.
expect_only_known_leaks() {
    expect_report '(events("exit") | length) > 0 and faults == []'
    local filter=("$BUILD/phase" report --suppress "$ROOT/tests/hosts/known_leaks.supp" "$REPORT")
    "${filter[@]}" --format json >unknown.json
    [[ $(REPORT=unknown.json report 'leaks == []') == true ]] || { "${filter[@]}" && false; }
}
