#!/usr/bin/env bats
# Our stacks against libunwind's own, frame for frame. tests/programs/stack_witness.c explains how.
load helpers

WORKLOADS=$ROOT/tests/bench/programs

# Turns lines of "BLOCKS BYTES FRAME..." into one line for each stack.
totals() {
    awk '{ blocks = $1; bytes = $2; $1 = $2 = ""; count[$0] += blocks; sum[$0] += bytes }
         END { for (stack in count) print stack, "=", count[stack], sum[stack] }' | sort
}

# agrees EVERY [VARIABLE=VALUE...] COMMAND...
agrees() {
    compile stack_witness -shared -fPIC -foptimize-sibling-calls
    # Without libdw there are no lines, so the report keeps apart stacks that differ only within a line.
    mkdir -p without-libdw && : >without-libdw/libdw.so.1
    rm -f witness.log
    checked LD_PRELOAD="$PWD/stack_witness $LIBRARY" LD_LIBRARY_PATH=without-libdw PHASE_LEAKS=all PHASE_STACKS=16 \
        WITNESS_LOG=witness.log WITNESS_EVERY="$1" "${@:2}" >/dev/null
    sed 's/^/1 /' witness.log | totals >theirs
    # shellcheck disable=SC2016 # jq's syntax
    report 'def name: .module // "" | split("/") | last // "" | split(".")[0] // "";
        leaks[] | select(.stack[0] | name == "stack_witness") | select(.stack[1] | name == "stack_witness") |
        "\(.blocks) \(.bytes) \(.stack[1:] | map("\(name)+\(.offset)") | join(" "))"' | totals >ours
    echo "$(wc -l <witness.log) samples, $(wc -l <theirs) stacks"
    diff theirs ours >differences || { grep -m 3 "^<" differences; grep -m 3 "^>" differences; false; }
    (($(wc -l <witness.log) >= 30))
}

shape_agrees() {
    compile stack_shapes
    agrees 1 ./stack_shapes "$@"
}

compile_plugins() {
    compile stack_plugin -shared -fPIC -DFRAME=200 && mv stack_plugin narrow.so
    compile stack_plugin -shared -fPIC -DFRAME=1000 && mv stack_plugin wide.so
}

@test "stacks agree in recursion" {
    shape_agrees recursion
}

@test "stacks agree at 2 and at 128 frames" {
    compile stack_shapes
    agrees 1 PHASE_STACKS=2 ./stack_shapes recursion
    agrees 1 PHASE_STACKS=128 ./stack_shapes recursion
}

@test "stacks agree across frames of 70 KB" {
    shape_agrees vast_frames
}

@test "stacks agree when alloca areas hold stale frames" {
    shape_agrees stale_frames
}

@test "stacks agree through realigned frames" {
    shape_agrees realignment
}

@test "stacks agree in threads that reuse one another's stacks" {
    shape_agrees threads
}

@test "stacks agree through nested signal handlers and an alternate stack" {
    shape_agrees handlers
}

@test "stacks agree wherever a timer interrupts" {
    shape_agrees interruptions
}

@test "stacks agree on coroutines, and nothing is read past their end" {
    shape_agrees coroutines
}

@test "stacks agree when dlclose gives an address to other code" {
    compile_plugins
    shape_agrees plugins ./narrow.so ./wide.so
}

@test "a frame in an unloaded module keeps its name and line, and says so" {
    compile_plugins
    compile stack_shapes
    checked PLUGIN_LEAKS=1 ./stack_shapes plugins ./narrow.so ./wide.so
    expect_report 'leaks | map([.bytes, (.stack[1] | (.module | split("/") | last), .function, .line > 0, .unloaded)]) ==
        [[15000, "wide.so", "plugin_run", true, true], [3000, "narrow.so", "plugin_run", true, true]]'
}

@test "a stack ends at generated code, and says that it was cut" {
    compile stack_shapes
    checked ./stack_shapes generated_code
    expect_report 'lost_bytes == 165 and (leaks[0].stack | names("lose_from_generated_code") and last.cut)'
}

@test "stacks agree in python" {
    agrees 499 PYTHONMALLOC=malloc /usr/bin/python3 "$WORKLOADS/syntax.py"
}

@test "stacks agree in perl" {
    agrees 997 perl "$WORKLOADS/words.pl"
}

@test "stacks agree in sqlite" {
    agrees 997 sqlite3 :memory: ".read '$WORKLOADS/orders.sql'"
}

@test "stacks agree in jq" {
    agrees 499 jq -nf "$WORKLOADS/group.jq"
}

@test "stacks agree in a C++ compiler" {
    agrees 97 "$(c++ -print-prog-name=cc1plus)" -quiet -imultiarch "$(c++ -print-multiarch)" -D_GNU_SOURCE -O1 \
        "$WORKLOADS/optimise.cc" -o optimise.s
}
