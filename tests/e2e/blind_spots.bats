#!/usr/bin/env bats
# What docs/guarantees.md says that libphase cannot see. When one of these fails, that page needs to change.
load helpers

@test "a dangling pointer can hide a leak, which debug finds" {
    compile blind_spots
    checked ./blind_spots dangling
    expect_report clean
    checked PHASE_STRATEGY=debug ./blind_spots dangling
    expect_report 'lost_bytes == 100'
}

@test "a block held only by a disguised pointer looks lost" {
    compile blind_spots
    checked ./blind_spots disguised
    expect_report 'lost_bytes == 100'
}

@test "a process under its own seccomp filter goes unchecked, and says so" {
    compile ../cases/compat/seccomp_sandbox
    checked ./seccomp_sandbox
    expect_report 'map(.event) == ["start", "unchecked"] and (last.message | contains("seccomp"))'
}
