#!/usr/bin/env bats
# Installation from a clone and from the .deb. Each is used after its source tree is gone.
load command

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    # The work tree as it is now, which may be ahead of its last commit, or no repository at all.
    mkdir origin
    tar -C "$ROOT" -c Makefile include src scripts packaging man docs | tar -C origin -x
    git -C origin init -q
    git -C origin add .
    git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm snapshot
    git clone -q "file://$PWD/origin" clone
    local make=(make -s -C clone -j"$(nproc)" BUILD=build LDCONFIG=true)
    "${make[@]}" install PREFIX="$PWD/prefix"
    "${make[@]}" install DESTDIR="$PWD/un done"
    find "un done" ! -type d | sort >installed
    "${make[@]}" uninstall DESTDIR="$PWD/un done"
    if [[ -e $ROOT/src/cli/page/node_modules ]]; then
        cp -r "$ROOT/src/cli/page/node_modules" clone/src/cli/page/
        clone/scripts/install -s BUILD=build LDCONFIG=true PREFIX="$PWD/scripted"
        "${make[@]}" deb
        mv clone/build/libphase_*_amd64.deb libphase.deb
    fi
    rm -rf origin clone
}

PREFIX=$BATS_FILE_TMPDIR/prefix

# Writes ./use, a script that uses an installed libphase in each way that people do.
write_user() {
    compile command_scenes
    cp "$ROOT/tests/programs/install_example.c" example.c
    cp "$ROOT/tests/programs/install_example_cxx.cc" example.cc
    cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.13)
project(example C)
find_package(libphase 0.1 REQUIRED)
add_executable(example example.c)
target_link_libraries(example libphase::phase)
CMAKE
    cat >use <<'SHELL'
set -e
phase run ./command_scenes leak
LD_PRELOAD=libphase.so ./command_scenes leak 2
eval "cc -Wl,--as-needed example.c $(pkg-config --cflags --libs libphase) -o example"
./example
eval "c++ -std=c++17 example.cc $(pkg-config --cflags --libs libphase) -o example_cxx"
./example_cxx
LDFLAGS=-Wl,--as-needed cmake -S . -B cmake >/dev/null
cmake --build cmake >/dev/null
cmake/example
SHELL
}

expect_both_leaks() {
    local place
    place=$(line_of command_scenes.c 'the lost name')
    expect_in_order "$output" "25 bytes in 1 block" "$place" "50 bytes in 2 blocks" "$place"
}

@test "installed from a clone, the command, the library, pkg-config and CMake all work" {
    write_user
    run -0 env PATH="$PREFIX/bin:$PATH" PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" CMAKE_PREFIX_PATH="$PREFIX" \
        LD_LIBRARY_PATH="$PREFIX/lib" sh use
    expect_both_leaks
    run -0 "$PREFIX/bin/phase" run ./command_scenes leak
    [[ $output == *lose_name* ]]
    readelf -d example | grep -F '[libphase.so.0]'
}

@test "installed from the .deb, they work with no variable set" {
    [[ -e $BATS_FILE_TMPDIR/libphase.deb ]] || lacks "the .deb needs the flame graph: make flame-graph"
    unshare --mount true 2>/dev/null || skip "installing into a private copy of the system needs root"
    write_user
    mkdir layers
    cat >install <<'SHELL'
set -e
mount -t tmpfs layers layers
for folder in usr etc var/lib/dpkg var/cache var/log; do
    mkdir -p "layers/$folder/upper" "layers/$folder/work"
    mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$PWD/layers/$folder/upper,workdir=$PWD/layers/$folder/work" "/$folder"
done
dpkg --install "$1"
sh use
SHELL
    run -0 unshare --mount sh install "$BATS_FILE_TMPDIR/libphase.deb"
    expect_both_leaks
}

@test "scripts/install gives a command with the flame graph, and plain make says that it has none" {
    generate 1 >saved.json
    run -0 "$PREFIX/bin/phase" report saved.json -o page.html
    [[ $output == *"no flame graph"*scripts/install* ]]
    [[ -e $BATS_FILE_TMPDIR/scripted ]] || lacks "the flame graph was not fetched: make flame-graph"
    "$BATS_FILE_TMPDIR/scripted/bin/phase" report saved.json -o page.html
    grep -q "d3-flame-graph: Apache" page.html
}

@test "every header and every doc is installed, and is in the .deb" {
    diff -r "$ROOT/include" "$PREFIX/include"
    expect_equal "$(ls "$PREFIX/share/doc/libphase/docs")" "$(ls "$ROOT/docs")"
    [[ -e $BATS_FILE_TMPDIR/libphase.deb ]] || return 0
    dpkg-deb --extract "$BATS_FILE_TMPDIR/libphase.deb" deb
    diff -r "$PREFIX/include" deb/usr/include
    diff -r "$PREFIX/share/doc/libphase/docs" deb/usr/share/doc/libphase/docs
}

@test "uninstall removes every file that install made" {
    grep -q usr/local/lib/libphase.so.0 "$BATS_FILE_TMPDIR/installed"
    expect_equal "$(find "$BATS_FILE_TMPDIR/un done" ! -type d)" ""
}

@test "the manual is installed, with every variable and every call" {
    for variable in $(phase help variables | grep -o '^  PHASE_[A-Z_]*'); do
        grep -qx ".B $variable" "$PREFIX/share/man/man7/libphase.7"
    done
    while read -r call; do
        grep -qF "\\fB$call\\fP(" "$PREFIX/share/man/man3/$call.3"
    done < <(grep -oP '^PHASE_(API|INLINE) [^(]*\b\Kphase_\w*[a-z](?=\()' "$ROOT/include/phase.h")
    run -1 grep -rE '@[A-Z_]+@' "$PREFIX/share/man" "$PREFIX/lib/cmake" "$PREFIX/lib/pkgconfig"
}
