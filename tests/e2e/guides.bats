#!/usr/bin/env bats
# Runs the examples of the guides as they are written.
load phases

# extract PAGE: writes each code block to example-NN.LANGUAGE.
extract() {
    awk '/^```/ { file = file ? "" : sprintf("example-%02d.%s", ++count, substr($0, 4)); next }
        file { print >file }' "$ROOT/docs/$1.md"
}

# An example without a main is the body of one.
complete_example() {
    grep -q '^int main' "$1" && return
    printf '#include <%s.h>\n' assert errno phase stdint stdlib string >whole
    printf 'int main(void)\n{\n%s\n}\n' "$(<"$1")" >>whole
    mv whole "$1"
}

# programs_pass PAGE COUNT
programs_pass() {
    local source compiler count=0
    extract "$1"
    for source in example-*.c*; do
        complete_example "$source"
        compiler=(cc)
        [[ $source == *.c ]] || compiler=(c++ -std=c++17)
        "${compiler[@]}" -O2 -g -Wall -Wextra -Werror -pthread -I"$ROOT/include" "$source" -o "${source%.*}" \
            -L"$BUILD" -lphase -Wl,-rpath,"$BUILD" -ljansson
        under PHASE_STRATEGY=pool PHASE_STRATEGY=debug -- "./${source%.*}"
        count=$((count + 1))
    done
    expect_equal "$count" "$2"
}

@test "the phase guide's programs run clean" {
    programs_pass phases 4
}

@test "the allocator guide's programs run clean" {
    programs_pass allocators 10
}

has_reports() {
    [[ -e hunt.txt ]] && (($(grep -c '^libphase\[' hunt.txt) >= $1))
}

send_traffic() {
    wait_until has_reports 1
    seq 100 >requests
    wait_until has_lines 100 answers
}

@test "the live leak hunt names the leak, and ranks the growing cache first" {
    extract phases
    compile live_hosts
    mkfifo requests
    printf '#!/bin/sh\nexec ./live_hosts server <>requests >answers\n' >server
    chmod +x server
    shell_examples=(example-*.sh)
    LD_LIBRARY_PATH=$BUILD sh "${shell_examples[0]}" 3>&- &
    wait_until has_lines 1 ready
    # shellcheck disable=SC1090,SC2034 # the example uses $pid
    pid=$(<ready) && source "${shell_examples[1]}"
    wait_until has_reports 2
    expect_in_order "$(awk '/^libphase\[/ { count++ } count == 2' hunt.txt)" log_request "Survivor 1" add_to_cache "Survivor 2"
}

@test "the strategy guide's commands work" {
    extract strategies
    link_with_library strategies
    mv strategies app
    examples=(example-*.sh)
    expect_equal "${#examples[@]}" 5
    for example in "${examples[@]}"; do
        LD_LIBRARY_PATH=$BUILD run -0 --separate-stderr sh -c "$(<"$example") counts_failures 20"
        expect_equal "$output" "$(grep -q PHASE_FAIL "$example" && echo "7 ")"
    done
}
