# Shared by the suites whose programs call the API.
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" && ulimit -c 0
}

# A program that stays running lists its processes in the file "ready".
teardown() {
    [[ ! -s ready ]] || xargs kill -KILL <ready 2>/dev/null || true
}

# has_lines COUNT FILE
has_lines() {
    [[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}

STACK_DEPTHS=(PHASE_STACKS=16 PHASE_STACKS=1 PHASE_STACKS=off)
STRATEGIES=(PHASE_STRATEGY=arena "PHASE_STRATEGY=fixed PHASE_LIMIT=96M" PHASE_STRATEGY=debug PHASE_STRATEGY=guard)

# link_with_library NAME [FLAG...]
link_with_library() {
    compile "$@" -L"$BUILD" -lphase -Wl,-rpath,"$BUILD"
}

# passes [VARIABLE=VALUE...] COMMAND...: it exits 0, with no leak and no fault.
passes() {
    checked "$@" && expect_report clean && return
    echo "failed with status $?: $*"
    report 'faults[] | "\(.event): \(.message) \(.stack | functions)"'
    return 1
}

# under SETTINGS... -- COMMAND...: the command passes under each of the settings.
under() {
    local all=() words settings
    while [[ $1 != -- ]]; do
        all+=("$1")
        shift
    done
    for settings in "${all[@]}"; do
        read -ra words <<<"$settings"
        passes "${words[@]}" "${@:2}" || return
    done
}

# everywhere PROGRAM SCENE...: each scene passes at every depth of stack, and under every strategy.
everywhere() {
    local scene
    for scene in "${@:2}"; do
        under "${STACK_DEPTHS[@]}" "${STRATEGIES[@]}" -- "$1" "$scene" || return
    done
}
