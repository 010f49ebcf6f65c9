#!/usr/bin/env bats
# What libphase.so offers and needs. Every export takes a name from every program that the library is loaded into.
load helpers

@test "the library exports exactly the pinned names, with no symbol versions" {
    # nm shows a version as name@VERSION, and a versioned name would not interpose on libc's.
    diff <(grep -v '^#' "$ROOT/packaging/exports.txt") \
        <(nm -D --defined-only --format=just-symbols "$LIBRARY" | LC_ALL=C sort)
}

@test "the library has its soname, and needs only libc and the loader" {
    expect_equal "$(objdump -p "$LIBRARY" | awk '$1 == "NEEDED" || $1 == "SONAME" { print $2 }' | LC_ALL=C sort | xargs)" \
        "ld-linux-x86-64.so.2 libc.so.6 libphase.so.0"
}
