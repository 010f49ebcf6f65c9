#!/usr/bin/env bats
# Language runtimes with their own threads, collectors, signals and generated code.
load hosts

PROGRAMS=$ROOT/tests/hosts/programs

node_session() {
    "$1" node "$PROGRAMS/workers.js"
}

@test "node" {
    same_output node_session
    valgrind_confirms node_session
}

java_session() {
    "$1" java "$PROGRAMS/Workers.java"
}

@test "java" {
    same_output java_session
    valgrind_confirms java_session
}

built_session() {
    "$1" ../workers
}

@test "a Rust program" {
    rustc -O -g "$PROGRAMS/workers.rs"
    same_output built_session
    expect_report 'lost_bytes == 4321 and faults == [] and (leaks[0].stack | names("forget_buffer"))'
}

@test "a Go program with cgo" {
    GOCACHE=$PWD/cache GOPATH=$PWD/go GOPROXY=off go build "$PROGRAMS/workers.go"
    same_output built_session
    expect_report 'lost_bytes == 4321 and faults == []'
}
