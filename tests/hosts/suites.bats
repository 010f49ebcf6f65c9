#!/usr/bin/env bats
# Other projects' own test suites.
load hosts

# regression_tests LAUNCHER: prints each test case's verdict.
regression_tests() {
    local arguments=("${SUITES[@]}")
    [[ $1 != under_valgrind ]] || arguments+=("${VALGRIND_ONLY[@]}")
    PYTHONMALLOC=malloc "$1" /usr/bin/python3 -m test --junit-xml results.xml "${arguments[@]}" >log 2>&1 || true
    sed 's/<testcase /\n&/g' results.xml | awk -F'"' '/^<testcase / {
        print $2, /<(failure|error)/ ? "failed" : /<skipped/ ? "skipped" : "passed" }' | sort
}

python_passes() {
    SUITES=("$@")
    same_output regression_tests
    echo "# $(grep -c passed hosted.output) cases passed" >&3
    # From 3.12 every interned string is really lost at exit, so valgrind would have to run every case, for very long.
    if /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then
        valgrind_confirms regression_tests
    else
        expect_report 'events("exit") != [] and faults == []'
    fi
}

@test "CPython: threads" {
    # These leak a lock on purpose. The rest would take valgrind very long.
    VALGRIND_ONLY=(-m '*at_fork_reinit*' -m test_forkinthread -m test_dummy_thread_after_fork)
    python_passes test_thread test_threading test_threading_local test_queue
}

@test "CPython: fork" {
    python_passes test_fork1 test_wait4 test_os test_posix
}

@test "CPython: subprocess" {
    python_passes test_subprocess
}

@test "CPython: signals" {
    python_passes test_signal test_threadsignals test_faulthandler
}

@test "CPython: ctypes and mmap" {
    python_passes test_ctypes test_mmap
}

@test "stress-ng's memory stressors verify their memory" {
    for stressor in "malloc --malloc-ops 200000 --malloc-max 4096 --malloc-touch" \
        "malloc --malloc-ops 200000 --malloc-max 1024 --malloc-pthreads 4" "bigheap --bigheap-ops 2000" \
        "brk --brk-ops 20000" "mmap --mmap-ops 20 --mmap-bytes 16M" "mremap --mremap-ops 20 --mremap-bytes 16M" \
        "vm --vm-ops 2000 --vm-bytes 32M" "tree --tree-ops 10" "list --list-ops 10" "hsearch --hsearch-ops 100" \
        "tsearch --tsearch-ops 10" "pthread --pthread-ops 2000 --pthread-max 100" "fork --fork-ops 200"; do
        read -r name settings <<<"$stressor"
        # shellcheck disable=SC2086 # several words
        run -0 hosted stress-ng --verify --timeout 20 "--$name" 2 $settings
        expect_in_order "$output" " successful run completed"
    done
    expect_report clean
}
