#!/usr/bin/env bats
# When our own system calls fail, the program gets NULL or a clear message, and no block or report is lost.
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" && compile frugal
}

# traced STRACE-OPTION...
traced() {
    rm -f report
    timeout -s KILL 60 strace -o trace -E LD_PRELOAD="$LIBRARY" -E PHASE_REPORT=report "$@" ./frugal
}

# Prints the position, among calls of that name, of each one made on libphase's behalf. The rest are the loader's.
positions_of() {
    traced -k -e trace="$1"
    awk -v call="$1(" 'index($0, call) == 1 { position++ } /^ > .*libphase/ && !seen[position]++ { print position }' trace
}

# survives CALL ERRNO WHEN
survives() {
    local status=0 said
    traced -e trace="$1" -e inject="$1:error=$2:when=$3" 2>errors || status=$?
    said=$(cat report errors 2>/dev/null) || true
    case $status in
    0) [[ $said == *"4,321 bytes in 1 block leaked"* || $said == *"went unchecked: "?* ]] && return ;;
    3) [[ $said != *leaked* ]] && return ;;
    esac
    printf '%s failing at %s: exit status %s\n%s\n' "$1" "$3" "$status" "$said"
    grep -m 1 INJECTED trace
    return 1
}

# each_fails CALL ERRNO SUFFIX...: the suffix "" fails one call, and "+" every call from that one on.
each_fails() {
    local positions position suffix failures=0
    positions=$(positions_of "$1")
    [[ -n $positions ]]
    for position in $positions; do
        for suffix in "${@:3}"; do
            survives "$1" "$2" "$position$suffix" || failures=$((failures + 1))
        done
    done
    ((failures == 0))
}

@test "each mmap fails in turn" {
    each_fails mmap ENOMEM "" +
}

@test "each mprotect fails in turn" {
    each_fails mprotect ENOMEM "" +
}

@test "each madvise fails in turn" {
    each_fails madvise EINVAL "" +
}

@test "each munmap fails in turn" {
    each_fails munmap ENOMEM "" +
}

@test "each open fails in turn" {
    each_fails openat EMFILE "" +
}

@test "each read fails in turn" {
    each_fails read EIO "" +
}

@test "each write fails in turn, or is interrupted" {
    each_fails write EIO ""
    each_fails write EINTR ""
}

@test "on a full disk the report goes to standard error, with the cause" {
    run -0 preloaded PHASE_REPORT=/dev/full ./frugal
    expect_in_order "$output" "No space left" "4,321 bytes" lose_if_possible
}

with_no_room_for_files() {
    ulimit -f 0 && "$@"
}

@test "a file size limit does not kill the program" {
    run -0 with_no_room_for_files preloaded PHASE_REPORT=report ./frugal
    expect_in_order "$output" "File too large" "4,321 bytes"
}

@test "a closed pipe does not kill the program, or change its status" {
    mkfifo pipe
    # shellcheck disable=SC2094 # a reader lets the writer open, and then leaves
    exec 8<>pipe 9>pipe 8<&-
    preloaded env --default-signal=PIPE ./frugal 2>&9
    preloaded PHASE_EXITCODE=23 env --default-signal=PIPE ./frugal 2>&9 || status=$?
    expect_equal "$status" 23
}

@test "a report path that is a pipe with no reader does not hang the program" {
    mkfifo pipe
    TIME_LIMIT=20 run -0 preloaded PHASE_REPORT=pipe ./frugal
    expect_in_order "$output" pipe "4,321 bytes"
}
