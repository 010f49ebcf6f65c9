#!/usr/bin/env bats
# Runs the code blocks of docs/recipes.md as they are written.
# shellcheck disable=SC2016 # backquotes and dollars are for other programs
load command

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    PATH=$BUILD:$PATH
}

# block HEADING N: prints the Nth code block under a heading.
block() {
    awk -v heading="## $1" -v wanted="$2" '/^## / { here = $0 == heading }
        here && /^```/ { inside = !inside; count += inside; next }
        here && inside && count == wanted' "$ROOT/docs/recipes.md"
}

@test "gating make check fails on the project's own leak, and on nothing else" {
    gate='Fail `make check` on leaks'
    cp "$ROOT/tests/programs/command_scenes.c" "$ROOT/tests/fixture.h" .
    printf '%s\n' 'check: command_scenes' $'\tperl -e1' $'\t./command_scenes $$SCENE || true' \
        'CFLAGS = -O2 -g -w -fno-builtin' >Makefile
    SCENE=clean run -0 sh -ec "$(block "$gate" 1)"
    [[ $output == *"no leaks in"*suppressed* ]]
    export SCENE=leak
    run -1 sh -ec "$(block "$gate" 1)"
    [[ $output == *"> lose_name at $PWD/command_scenes.c:"* ]]

    sh -ec "$(block "$gate" 2)"
    cp leaks.json baseline.json
    run -0 sh -ec "$(block "$gate" 2; block "$gate" 3)"
    LOSE_TABLE=1 run -1 sh -ec "$(block "$gate" 2; block "$gate" 3)"
    expect_in_order "$output" "1 new leak" lose_table
}

@test "a daemon that grows shows where, though nothing is lost" {
    grows='A daemon that grows'
    compile recipe_daemon
    mv recipe_daemon server
    mkfifo requests
    exec 5<>requests
    LD_LIBRARY_PATH=$BUILD in_background sh -c "exec env $(block "$grows" 1)" <requests 5>&-
    wait_until test -s out
    send_traffic() { seq 100 >&5 && wait_until grep -q 'served 100' out; }
    # shellcheck disable=SC2034 # the recipe uses it
    pid=$(head -n 1 out)
    run -0 eval "$(block "$grows" 2)"
    expect_in_order "${output#*Survivor 1:}" "25,600 bytes in 100 blocks (all new)" "> remember_session at" \
        "Survivor 2: 100,000 bytes in 1 block (no change)"
    [[ $output == *"no leaks"* ]]
    exec 5>&-
    finish
}

@test "a Python extension's leaked references are its survivors" {
    references='A Python extension that leaks references'
    block "$references" 1 >check_refs.py
    PATH=$BUILD:/usr/bin:$PATH
    read -ra includes < <(python3-config --includes)
    compile recipe_extension -shared -fPIC "${includes[@]}"
    mv recipe_extension sums.so
    run -0 sh -ec "$(block "$references" 2)"
    expect_in_order "$output" "Survivor 1:" ',000 blocks' 'in phase "repeat"' "> total at" "PySequence_List(numbers)"
    compile recipe_extension -shared -fPIC "${includes[@]}" -DFIXED
    mv recipe_extension sums.so
    run -0 sh -ec "$(block "$references" 2)"
    [[ $output == *"no leaks"* && $output != *",000 blocks"* ]]
}
