#!/usr/bin/env bats
# Other people's programs give the same results as under glibc, and no false leak. `make test-hosts` runs many more.
load ../hosts/hosts

git_session() {
    export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=tester,EMAIL=tester@example.org,DATE='@0 +0000'}
    cp -r "$ROOT/tests/cases" .
    git init --quiet --initial-branch=main .
    "$1" git add .
    "$1" git commit --quiet -m first
    sed -i s/block/piece/ cases/compat/*.c
    "$1" git diff --stat
    git commit --quiet --all -m second
    "$1" git grep --threads=4 --count malloc
    "$1" git pack-objects --threads=4 --all --stdout </dev/null >all.pack
    "$1" git log --patch
}

@test "git" {
    same_output git_session
    valgrind_confirms git_session
}

parallel_build() {
    printf 'int %s(int n) { return n < 2 ? n : n * 3; }\n' one >one.c
    printf 'int one(int); int main(void) { return one(0); }\n' >main.c
    printf 'main: main.o one.o\n' >Makefile
    "$1" make --silent --jobs 4 CC=gcc CFLAGS=-O2
    ./main && cksum main
}

@test "a parallel gcc build" {
    same_output parallel_build
    valgrind_confirms parallel_build
}

redis_answers() {
    redis-cli -s socket ping &>/dev/null
}

redis_has_saved() {
    [[ -e dump.rdb && $(redis-cli -s socket info persistence) == *rdb_bgsave_in_progress:0* ]]
}

redis_session() {
    start_server "$1" redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes
    wait_until redis_answers
    redis-benchmark -s socket -q -n 5000 -c 8 -r 1000 -t set,lpush,sadd,zadd,hset,lrange_100 >/dev/null
    redis-cli -s socket flushall async
    redis-cli -s socket debug populate 20000
    redis-cli -s socket eval 'for i = 1, 2000 do redis.call("zadd", "z", i * 7 % 101, "m" .. i) end' 0
    redis-cli -s socket bgsave
    wait_until redis_has_saved
    redis-cli -s socket debug reload nosave
    redis-cli -s socket debug digest
    redis-cli -s socket shutdown nosave
    wait_for_server
}

@test "redis, under load and through a background save" {
    same_output redis_session
    valgrind_confirms redis_session
}

python_session() {
    PYTHONMALLOC=malloc "$1" /usr/bin/python3 "$ROOT/tests/hosts/programs/workers.py"
}

@test "python, with threads, fork, subprocess, signals, ctypes and mmap" {
    same_output python_session
    valgrind_confirms python_session
}
