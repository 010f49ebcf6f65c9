#!/usr/bin/env bats
# Frames get their names, and saved reports are merged, filtered and converted.
# shellcheck disable=SC2154 # bats sets $stderr
load command

HOSTILE=$ROOT/tests/programs/report_hostile.json

expect_basket_frames() {
    expect_in_order "$1" "shop::Basket<int>::grow(unsigned long) at $(line_of report_names.cc 'the allocation') (inlined)" \
        "shop::Basket<int>::fill(unsigned long) at $(line_of report_names.cc 'the inlined call')" go_shopping
}

@test "text marks the program's own frame and quotes its line" {
    compile command_scenes
    run -0 preloaded ./command_scenes leak 3
    expect_in_order "$output" "]: 75 bytes in 3 blocks leaked from 1 place in command_scenes" "strdup in libc.so.6+0x" \
        "> lose_name at $(line_of command_scenes.c 'the lost name')" '| CHECK(strdup("a name' "main at"
    [[ $output != *_start* && $output != *$'\e'* ]]
}

@test "a saved report does not quote the source of a later build" {
    cp "$ROOT/examples/leak.c" .
    cc -g leak.c -o leak
    save saved.json ./leak
    run -0 phase report saved.json
    [[ $output == *" | char *name"* ]]
    sed -i "1s|^|\\n|" leak.c
    cc -g leak.c -o leak
    run -0 phase report saved.json
    [[ $output == *"> print_setting"* && $output != *[0-9]" | "* ]]
}

@test "text folds the C++ library's templates, and keeps the one that the program called" {
    echo '#include <memory>
        struct Node { std::shared_ptr<Node> next; };
        int main() { for (int i = 0; i < 9; i++) { auto node = std::make_shared<Node>(); node->next = node; } }' >cycle.cc
    c++ -g cycle.cc -o cycle
    run -0 preloaded ./cycle
    expect_in_order "$output" "frames inside the C++ library" std::make_shared "> main at"
    [[ $output != *allocator* ]]
}

@test "inlined C++ frames are named from every kind of debug information" {
    for flags in -g -gdwarf-4 -gz -gsplit-dwarf -flto; do
        compile report_names "$flags"
        run -0 preloaded ./report_names
        expect_basket_frames "$output"
    done
}

@test "a clang program gets lines without .debug_aranges" {
    needs clang++
    clang++ -O2 -g -fno-builtin -I"$ROOT/tests" "$ROOT/tests/programs/report_names.cc" -o names
    run -0 preloaded ./names
    expect_basket_frames "$output"
}

@test "a C host's unloaded C++ plug-in is demangled, and said to be unloaded" {
    compile report_host
    compile report_names -shared -fPIC
    run -0 preloaded ./report_host ./report_names
    expect_basket_frames "$output"
    expect_in_order "$output" go_shopping "(unloaded module)" main
}

@test "a separate debug file is found by its link, and debuginfod is never loaded" {
    compile report_names
    objcopy --only-keep-debug report_names names.debug
    objcopy --strip-all --add-gnu-debuglink=names.debug report_names
    run -0 preloaded ./report_names
    expect_basket_frames "$output"
    rm names.debug
    run -0 preloaded LD_DEBUG=files ./report_names
    [[ $output == *"> report_names+0x"* && $output != *debuginfod* ]]
}

@test "without libdw, frames keep their symbols and offsets" {
    compile report_names
    touch libdw.so.1
    run -0 preloaded LD_LIBRARY_PATH="$PWD" ./report_names
    expect_in_order "$output" "shop::Basket<int>::fill(unsigned long) in report_names+0x" "main in" "install libdw"
}

@test "a stripped program's frames are named later, by build id only" {
    mkdir -p right/deep wrong
    compile report_names -O1
    mv report_names wrong/
    compile report_names
    objcopy --only-keep-debug report_names right/deep/anything
    strip report_names
    save saved.json ./report_names
    mv wrong/report_names . && cp report_names wrong/
    run -0 phase report --debug-dir wrong saved.json
    [[ $output == *"report_names+0x"* && $output != *Basket* ]]
    run -0 phase report --debug-dir right saved.json
    expect_basket_frames "$output"
    run -0 strace -o calls -e trace=openat "$BUILD/phase" report --debug-dir right saved.json saved.json saved.json
    [[ $output == *"from 1 place"*"(3 of 3 processes)"* ]]
    expect_equal "$(grep -c anything calls)" 2 # to read its build id, and then its names
    run -2 phase report --debug-dir missing saved.json
}

@test "files are merged by stack, and a merged file reads the same" {
    compile command_scenes
    save a.json ./command_scenes leak 1
    save b.json LOSE_TABLE=1 ./command_scenes leak 2
    save c.json ./command_scenes clean
    run -7 phase report --exitcode=7 a.json b.json c.json
    expect_in_order "$output" "1,075 bytes in 4 blocks leaked from 2 places in command_scenes (2 of 3 processes)" \
        "Leak 1: 1,000 bytes" "Leak 2: 75 bytes in 3 blocks"
    phase report a.json b.json c.json -o merged.json
    expect_equal "$(phase report - <merged.json)" "$output"
    run -0 phase report --exitcode=7 c.json
}

@test "--only and --suppress filter saved reports" {
    compile command_scenes
    save saved.json LOSE_TABLE=1 ./command_scenes leak
    run -0 phase report --only=lose_table saved.json
    [[ $output == *"1,000 bytes in 1 block leaked"* ]]
    echo 'leak:lose_table' >table.supp
    run -0 phase report --suppress=table.supp saved.json
    [[ $output == *"25 bytes in 1 block leaked"*"(1,000 bytes in 1 block suppressed)"* ]]
}

@test "ready-made suppressions silence those leaks and no others" {
    compile command_scenes
    save saved.json ./command_scenes leak
    phase report saved.json -o known.supp
    checked PHASE_SUPPRESS=known.supp LOSE_TABLE=1 ./command_scenes leak
    expect_report 'lost_bytes == 1000'
}

@test "a suppression names what main called, and warns when it can only name main" {
    generate 1 | jq -c '.leaks[0].stack[:-1] |= map(.module = "/usr/lib/libother.so")' >library.json
    run -0 phase report --format=suppressions library.json
    expect_equal "${lines[-1]}" 'leak:^step_14$'
    jq -c '.leaks[0].stack |= .[-1:]' library.json >main.json
    run -0 phase report --format=suppressions main.json
    expect_in_order "$output" "will hide later leaks too" 'leak:^main$'
}

@test "a suppression names the caller of a wrapper such as xmalloc" {
    generate 1 | jq -c '.leaks[0].stack[0].function = "xmalloc"' >wrapped.json
    run -0 phase report --format=suppressions wrapped.json
    expect_equal "${lines[-1]}" 'leak:^step_1$'
}

@test "leaks found in a live report are kept when the process runs another program" {
    printf '{"version":1,"pid":7,"event":%s}\n' '"start"' '"live","leaks":[{"blocks":1,"bytes":8}]' \
        '"start"' '"exit","leaks":[]' >saved.json
    run -3 phase report --exitcode=3 saved.json
    expect_in_order "$output" "8 bytes in 1 block leaked" "run another program"
}

@test "text is capped, and says how to see the rest" {
    generate 25 >many.json
    run -0 phase report many.json
    expect_in_order "$output" "Leak 20:" "and 5 more, with 120 bytes in 15 blocks" "--top=all"
    run -0 phase report --top=all many.json
    [[ $output == *"Leak 25:"* && $output != *"more, with"* ]]
}

@test "colour is for terminals only, and NO_COLOR turns it off" {
    generate 1 >one.json
    run -0 env -u NO_COLOR TERM=xterm script -qec "'$BUILD/phase' report one.json" /dev/null </dev/null
    [[ $output == *$'\e['*step_0* ]]
    run -0 env NO_COLOR=1 TERM=xterm script -qec "'$BUILD/phase' report one.json" /dev/null </dev/null
    [[ $output == *step_0* && $output != *$'\e'* ]]
}

@test "folded stacks go from main inwards, and add up" {
    generate 100 >many.json
    run -0 phase report --format=folded many.json
    [[ ${lines[0]} == "main;step_14;"*";step_1584 800" ]]
    expect_equal "$(awk '{ sum += $NF } END { print sum }' <<<"$output")" 40400
}

@test "a stack that was cut beyond a nameless main is whole" {
    jq -nc '{version: 1, event: "exit", leaks: [{blocks: 1, bytes: 8, stack: [{module: "/app", offset: 1},
        {function: "__libc_start_main", module: "/lib/libc.so.6", cut: true}]}]}' >saved.json
    run -0 phase report --format=folded saved.json
    expect_equal "$output" "app+0x1 8"
}

@test "go tool pprof shows the text report's totals" {
    needs go
    compile report_names
    save names.json ./report_names
    generate 100 >many.json
    run -0 phase report names.json many.json "$HOSTILE"
    [[ $output == *"40,409 bytes in 5,052 blocks"* ]]
    phase report names.json many.json "$HOSTILE" -o heap.pb.gz
    run -0 go tool pprof -top -unit=B -nodefraction=0 -edgefraction=0 heap.pb.gz
    expect_in_order "$output" "of 40409B total" "grow" "(inline)"
    run -0 go tool pprof -top -sample_index=inuse_objects heap.pb.gz
    [[ $output == *"of 5052 total"* ]]
    run -0 go tool pprof -tags heap.pb.gz
    [[ $output == *"stage 3"* ]]
}

@test "hostile names stay text in every format" {
    for format in text json folded suppressions html; do
        phase report --format=$format "$HOSTILE" -o "out.$format"
        run -1 grep -aP '[\x00-\x08\x0b-\x1f]' "out.$format"
    done
    expect_equal "$(jq -c '.leaks[]? | .phase, .stack' out.json)" "$(jq -c '.leaks[]? | .phase, .stack' "$HOSTILE")"
    expect_equal "$(wc -l <out.folded) $(tr -cd ';' <out.folded)" "1 "
    run -0 phase report --suppress=out.suppressions "$HOSTILE"
    [[ $output == *"no leaks"* ]]
}

@test "a program whose name is not UTF-8 still gets valid JSON" {
    compile command_scenes
    mv command_scenes $'caf\xe9"'
    save saved.json $'./caf\xe9"' leak
    run -0 phase report saved.json
    [[ $output == *'leaked from 1 place in caf\xe9"'* ]]
}

@test "a truncated report is named by line, and its whole records are shown" {
    { generate 1 && generate 3 | head -c -200; } >cut.json
    run -2 --separate-stderr phase report cut.json
    [[ $stderr == "phase: cut.json:2: "*"cut short"* ]]
    [[ $output == *"32 bytes in 4 blocks leaked"*"records are missing"* ]]
    generate 1 >>cut.json
    run -2 phase report cut.json
    [[ $output == *"40 bytes in 5 blocks leaked"* ]]
}

@test "a report cut at any point is neither clean nor a crash" {
    head -n 1 "$HOSTILE" >whole.json
    for ((length = 1; length < $(wc -c <whole.json) - 1; length += 7)); do
        head -c "$length" whole.json >cut.json
        run -2 phase report cut.json
        [[ $output == "phase: cut.json:1: "* && $output != *"no leaks"* ]]
    done
}

@test "empty, foreign, missing and newer files each get their message" {
    generate 1 >good.json
    : >empty.json
    echo 'libphase[1]: no leaks' >text.txt
    printf '\n{"name": "package"}\n' >foreign.json
    sed 's/"version":1/"version":2/' good.json >newer.json
    { printf '{"a":' && printf '[%.0s' {1..5000}; } >deep.json
    run -2 phase report empty.json text.txt foreign.json missing.json newer.json deep.json good.json
    expect_in_order "$output" "empty.json:1: the file is empty" "text.txt:1: not a libphase JSON" \
        "foreign.json:2: not a libphase report" "missing.json: No such file" "newer.json:1: written by a newer" \
        "deep.json:1: maximum parsing depth" "16 bytes in 2 blocks leaked"
}

@test "a report that was re-saved by jq or an editor reads the same" {
    generate 5 >plain.json
    { printf '\xef\xbb\xbf' && jq --sort-keys . plain.json | sed 's/$/\r/'; } >pretty.json
    jq --slurp . plain.json >array.json
    sed -E 's/(":[0-9]+)([,}])/\1.0\2/g' plain.json >reals.json
    for file in pretty.json array.json reals.json; do
        run -0 phase report $file
        expect_equal "$output" "$(phase report plain.json)"
    done
    run -2 phase report - < <(sed '$d' array.json)
    [[ $output == *"array of reports is cut short"* ]]
    run -2 phase report - < <(sed '20s/:/=/' array.json)
    [[ $output == "phase: -:20: "* ]]
}

@test "a process with a start and no end is unchecked" {
    compile command_scenes
    save saved.json ./command_scenes killed
    run -3 phase report --exitcode=3 saved.json
    expect_in_order "$output" "command_scenes went unchecked" "no process was checked"
}

@test "an output that cannot be finished leaves the old file as it was" {
    generate 100 >many.json
    mkdir out && echo before >out/page.html
    small_disk() { ulimit -f 4 && trap '' XFSZ && phase "$@"; }
    run -2 small_disk report many.json -o out/page.html
    [[ $output == *"cannot write out/page.html"* ]]
    run -2 phase report missing.json -o out/page.html
    expect_equal "$(ls -A out) $(cat out/page.html)" "page.html before"
}

@test "standard input and an output that is a stream are used from where they stand" {
    { echo heading && generate 1; } >saved.json
    { read -r _ && phase report - -o /dev/stderr; } <saved.json 2>>log
    phase report <(generate 2) -o /dev/stderr 2>>log
    expect_in_order "$(cat log)" "8 bytes in 1 block leaked" "24 bytes in 3 blocks leaked"
}

@test "diff knows a leak across a rebuild, and fails only on a new one" {
    compile command_scenes
    save old.json ./command_scenes leak
    mkdir moved
    { echo && echo && cat "$ROOT/tests/programs/command_scenes.c"; } >moved/command_scenes.c
    cc -O0 -g -w -I"$ROOT/tests" moved/command_scenes.c -o rebuilt
    save more.json ./rebuilt leak 3
    run -0 phase diff old.json more.json
    expect_in_order "$output" "0 new leaks, 1 grown, 0 gone" "(+50 bytes, +2 blocks)" lose_name
    run -1 phase diff --strict old.json more.json
    save table.json LOSE_TABLE=1 ./rebuilt leak
    run -1 phase diff old.json table.json
    [[ $output == *"1 new leak, 0 grown"*lose_table* && $output != *lose_name* ]]
    run -0 phase diff table.json old.json
    expect_equal "$output" "libphase: 0 new leaks, 0 grown, 1 gone"
    phase diff --json old.json table.json >"$REPORT" || true
    expect_report 'map([.message, (.leaks | map(.grown_bytes))]) == [["new", [1000]], ["grown", []]]'
}

@test "diff fails on a second leak in the same function, on a fault, and on a run with no check" {
    compile command_scenes
    save old.json ./command_scenes leak
    save fault.json ./command_scenes free_twice
    save killed.json ./command_scenes killed
    compile command_scenes -DSECOND_LEAK
    save second.json ./command_scenes leak
    run -1 phase diff old.json second.json
    expect_in_order "$output" "1 new leak" '"another"'
    run -1 phase diff old.json fault.json
    [[ $output == *"double free"* ]]
    run -1 phase diff --json old.json fault.json
    [[ $output == *'"double-free"'* ]]
    run -2 phase diff old.json killed.json
}

@test "text tells direct losses from indirect ones, and does not call reachable blocks leaked" {
    echo '{"version":1,"event":"exit","leaks":[{"blocks":13,"bytes":300,"indirect_blocks":12,"indirect_bytes":290}]}' >a.json
    run -0 phase report a.json
    expect_in_order "$output" "300 bytes in 13 blocks leaked" "(1 lost directly, 12 through it)"
    echo '{"version":1,"event":"exit","leaks":[{"blocks":1,"bytes":8,"reachable":true}]}' >b.json
    run -0 phase report b.json
    expect_in_order "$output" "8 bytes in 1 block unfreed" "still reachable"
}

@test "frames that start alike, with a brace in their names, stay apart" {
    jq -nc '{version: 1, event: "exit", leaks: [("a", "b", "a") as $name |
        {blocks: 1, bytes: 8, stack: [{function: ("{lambda}" + $name), offset: 1}]}]}' >saved.json
    run -0 phase report --format=folded saved.json
    expect_equal "$output" $'{lambda}a 16\n{lambda}b 8'
}
