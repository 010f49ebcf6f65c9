#!/usr/bin/env bats
# The calls on a phase, at every depth of stack and under every strategy.
load phases

calls() {
    link_with_library phase_calls && everywhere ./phase_calls "$@"
}

@test "ending a phase spares its blocks; a discard or a reset releases them, wherever they lie" {
    calls end_spares_blocks discard_releases_blocks huge_blocks reset_stays_open
}

@test "phases nest, and survivors pass to the enclosing one" {
    calls survivors_pass_outwards deep_nesting
}

@test "code can allocate in an outer phase or in none, and keep a block past a discard" {
    calls switching keeping
}

@test "free and realloc work from any thread, and realloc keeps the owner" {
    calls realloc_keeps_the_owner
}

@test "a phase can be left on one thread and entered on another" {
    calls moving_between_threads
}

@test "thread exit, longjmp and fork inside a phase are defined" {
    calls thread_exit long_jump forking
}

@test "clean-ups run newest first, while their memory is still there" {
    calls deferring
}

@test "a budget gives NULL and ENOMEM, and a summary says what survived" {
    calls budgeting measuring
}

@test "the scope macros act on every way out, and NULL is no phase" {
    calls scopes null_phases
}
