#!/usr/bin/env bats
# The HTML report, worked in headless Chromium by html_driver.js.
load command

# browse JSON-FILE: leaves what the driver saw in $REPORT.
browse() {
    needs chromium
    phase report "$1" -o page.html
    grep -q "d3-flame-graph: Apache" page.html || lacks "the command has no flame graph: make flame-graph"
    { echo '<script>' && cat "$ROOT/tests/programs/html_driver.js" && echo '</script>'; } >>page.html
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$PWD/profile")
    ((EUID != 0)) || flags+=(--no-sandbox)
    timeout 100 chromium "${flags[@]}" --window-size=1300,900 --virtual-time-budget=10000 --dump-dom \
        "file://$PWD/page.html" 2>browser.log | grep -oP '<pre id="seen">\K[^<]+' | base64 -d >"$REPORT"
}

@test "the page draws, sorts, searches and zooms, with no request" {
    generate 1000 >saved.json
    browse saved.json
    expect_report '.[0].opened | .status == "1,000 of 1,000 records, 4,004,000 bytes in 500,500 blocks" and
        .rows == 100 and (.first | startswith("8,000")) and (.phases | length) == 7 and .frames[:2] == ["all", "main"]'
    expect_report '.[0].stack | test("^step_15984.*main  /src/app/main.c:5$")'
    expect_report '.[0] | .more.rows == 200 and (.sorted.first | contains("step_0 ")) and .phase.phases == ["stage 5"]'
    expect_report '.[0].zoomed | (.status | startswith("512 of")) and (.frames | index("step_25")) == null'
    expect_report '.[0] | .searched.rows == 1 and .requests == 0'
}

@test "a large report makes no more elements than a screen needs" {
    generate 20000 >saved.json
    browse saved.json
    expect_report '.[0] | (.opened.status | startswith("20,000 of")) and .opened.elements < 10000'
}

@test "survivors are drawn by their growth, and a report with no phases has no table of them" {
    jq -nc '{version: 1, event: "live", leaks: [], survivors: [
        {blocks: 1, bytes: 9000, grown_bytes: 0, stack: [{function: "steady"}]},
        {blocks: 1, bytes: 900, grown_bytes: 800, stack: [{function: "growing"}]}]}' >saved.json
    browse saved.json
    expect_report '.[0].opened | .frames == ["all", "growing"] and .rows == 2 and .phases == []'
}

@test "hostile names stay text in the page" {
    browse "$ROOT/tests/programs/report_hostile.json"
    expect_report '.[0] | .injected == 0 and (.opened.frames[1] | contains("<img src=x")) and
        (.opened.phases[0] | startswith("</script>")) and (.events | contains("<iframe>\\x07"))'
}
