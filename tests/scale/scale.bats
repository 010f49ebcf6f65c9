#!/usr/bin/env bats
# Very large jobs, each also at a tenth of its size. Needs about 12 GiB of memory. Times are shown and not judged.
load ../e2e/helpers

# scales SCENE COUNT FILTER: the filter must be true of both reports, given that run's $count.
scales() {
    local count peaks=() figures=
    compile scale
    for count in $(($2 / 10)) "$2"; do
        rm -f "$REPORT"
        "$BUILD/bench/measure" 300 LD_PRELOAD="$LIBRARY" PHASE_FORMAT=json PHASE_REPORT="$REPORT" \
            ./scale "$1" "$count" >measured
        expect_report "last.event == \"exit\" and ($3)" --argjson count "$count"
        peaks+=("$(sed -n 's/^peak: //p' measured)")
        figures+=$(printf ' %s: %.2f s, %d MiB.' "$count" "$(awk '/^wall/ { print $2 }' measured)" $((peaks[-1] >> 10)))
    done
    echo "# $1$figures" >&3
    ((peaks[1] <= 11 * peaks[0]))
}

# shellcheck disable=SC2016 # jq's $count
{
    all_blocks_counted='leaks == [] and last.live_blocks >= $count'
    one_loss_a_thread='lost_blocks == $count'
    one_long_record='(leaks | length) == 1 and lost_blocks == $count'
    all_bytes_counted='leaks == [] and last.live_bytes > $count * 1048576'
}

@test "1,000 threads" {
    scales threads 1000 "$one_loss_a_thread"
}

@test "100 million live blocks" {
    scales live_blocks 100000000 "$all_blocks_counted"
}

@test "a 10 GiB block" {
    scales huge_block 10240 "$all_bytes_counted"
}

@test "a lost list 10 million long" {
    scales lost_list 10000000 "$one_long_record"
}

@test "recursion 100,000 deep" {
    scales recursion 100000 'lost_bytes == 10 and (leaks[0].stack | names("descend") and last.cut)'
}

@test "10 million distinct stacks" {
    scales distinct_stacks 10000000 \
        'lost_bytes == 10 and (leaks[0].stack | names("lose_block") and (names("main") or last.cut))'
}

@test "past the limit on stacks they get shorter, and the report says so" {
    compile scale
    TIME_LIMIT=300 checked PHASE_STACKS=128 ./scale long_stacks 10000000
    expect_report 'lost_bytes == 10 and (leaks[0].stack | names("lose_last") and length < 8 and last.cut) and
        (last.hints | any(contains("table of stacks is full")))'
}
