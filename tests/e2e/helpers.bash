# Shared by the bats suites. Loading it makes each test start in an empty folder, with no PHASE_ variable set.
bats_require_minimum_version 1.5.0

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD=$(cd "$ROOT" && realpath -m "${BUILD:-build}")
LIBRARY=$BUILD/libphase.so
REPORT=${BATS_TEST_TMPDIR:-}/report.json
# At valgrind's usual low addresses, plain integers look like pointers and hide leaks from it.
# shellcheck disable=SC2034 # for the suites
VALGRIND=(valgrind --leak-check=full --aspace-minaddr=0x200000000 --vgdb=no)
unset "${!PHASE_@}" LD_PRELOAD MAKEFLAGS MAKELEVEL MFLAGS

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# compile NAME [FLAG...]: builds tests/programs/NAME.c or NAME.cc as a distribution would, optimised and without frame
# pointers, and leaves it as ./NAME. The result is shared by the tests of a run.
compile() {
    local name=$1 source=$ROOT/tests/programs/$1.c compiler=(cc -std=gnu11) built
    shift
    [[ -e $source ]] || source+=c compiler=(c++ -std=c++17)
    built=$BATS_SUITE_TMPDIR/${name##*/}-$(cksum <<<"$name $*" | cut -d' ' -f1)
    [[ -e $built ]] ||
        "${compiler[@]}" -O2 -g -w -D_GNU_SOURCE -pthread -fno-builtin -fno-optimize-sibling-calls \
            -I"$ROOT/include" -I"$ROOT/tests" "$source" "$@" -o "$built" || return
    cp "$built" "${name##*/}"
}

# preloaded [VARIABLE=VALUE...] COMMAND...: a hang is killed, since it may have blocked other signals.
preloaded() {
    timeout -s KILL "${TIME_LIMIT:-60}" env LD_PRELOAD="$LIBRARY" "$@"
}

# checked [VARIABLE=VALUE...] COMMAND...: the same, with JSON reports in a fresh $REPORT.
checked() {
    rm -f "$REPORT"
    preloaded PHASE_FORMAT=json PHASE_REPORT="$REPORT" "$@"
}

# report FILTER [JQ-OPTION...]: prints what a jq filter makes of the array of $REPORT's records. See report.jq.
report() {
    jq --slurp --raw-output -L "$ROOT/tests" "${@:2}" "include \"report\"; $1" "$REPORT"
}

# expect_report FILTER [JQ-OPTION...]: fails, showing the report, unless the filter gives true.
expect_report() {
    [[ $(report "$@") == true ]] && return
    echo "not true of the report: $1"
    head -c 6000 "$REPORT"
    return 1
}

# expect_equal GOT WANTED
expect_equal() {
    [[ $1 == "$2" ]] && return
    printf 'wanted: %s\n   got: %s\n' "$2" "$1"
    return 1
}

# expect_in_order TEXT PART...: each part occurs, after the one before.
expect_in_order() {
    local rest=$1 part
    for part in "${@:2}"; do
        if [[ $rest != *"$part"* ]]; then
            printf 'missing or out of order: %s\nin: %s\n' "$part" "$1"
            return 1
        fi
        rest=${rest#*"$part"}
    done
}

# wait_until COMMAND...: polls for up to half a minute.
wait_until() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        if ((SECONDS >= deadline)); then
            echo "never became true: $*"
            return 1
        fi
        sleep 0.05
    done
}
