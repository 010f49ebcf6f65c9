# The workloads and the allocators that tests/bench/compare knows.
# shellcheck disable=SC2034,SC2154 # compare reads these tables, and sets the variables used here

declare -A groups=(
    [real]="python lua perl sqlite jq clang"
    [more]="optimiser parser mariadb"
    [patterns]="churn aged trees pipeline handover buffers"
    [wide]="zeroed tables aligned medium huge append crowd deep framed fibers objects"
    [jobs]="requests discard tiny frames burst"
    [explicit]="bump pool"
    [process]="start thread forks"
    [checking]="scan symbols"
    [live]="stall" # libphase only
    # Never tune for these: they show whether the gains on the others carry over.
    [held-out]="ruby php gawk"
)

phase=$build/libphase.so
declare -A allocators=(
    [glibc]=""
    [mimalloc]=libmimalloc.so.2
    [jemalloc]=libjemalloc.so.2
    [tcmalloc]=libtcmalloc_minimal.so.4
    [phase]=$phase
    [bare]="$phase,PHASE_STACKS=off,PHASE_LEAKS=off"
    [stacks64]="$phase,PHASE_STACKS=64"
    [arena]="$phase,PHASE_STRATEGY=arena"
    [fixed]="$phase,PHASE_STRATEGY=fixed,PHASE_LIMIT=1G"
    [debug]="$phase,PHASE_STRATEGY=debug"
    [guard]="$phase,PHASE_STRATEGY=guard"
    # For the workload `bump`.
    [apr]=",INTERFACE=apr"
    [obstack]=",INTERFACE=obstack"
    [pmr]=",INTERFACE=pmr"
    # LeakSanitizer follows frame pointers by default, so its stacks stop early in distribution binaries.
    [lsan]="liblsan.so.0,LSAN_OPTIONS=exitcode=0"
    [lsan-stacks]="liblsan.so.0,LSAN_OPTIONS=exitcode=0:fast_unwind_on_malloc=0"
    # Preloaded, so only its allocator and its libc wrappers check anything: a rebuilt program would be slower.
    [asan]="$(cc -print-file-name=libasan.so),ASAN_OPTIONS=exitcode=0"
    [heaptrack]="/usr/lib/heaptrack/libheaptrack_preload.so,DUMP_HEAPTRACK_OUTPUT=/dev/null"
    [valgrind]=",valgrind,--quiet,--leak-check=full"
)

# One thread a client, on a private socket. Only the server has the allocator; the figures are the clients' time and
# the server's peak.
run_mariadb() {
    local server status=0 socket=--socket=$PWD/socket
    rm -rf data && mkdir data
    PATH=$PATH:/usr/sbin env "${launcher[@]}" mariadbd --no-defaults --datadir="$PWD/data" "$socket" \
        --user="$(id -un)" --skip-networking --skip-grant-tables --skip-innodb --default-storage-engine=MEMORY &
    server=$!
    until mariadb-admin --no-defaults "$socket" ping &>/dev/null; do
        kill -0 "$server" || return
        sleep 0.1
    done
    "$built/measure" "$limit" mariadb-slap --no-defaults "$socket" --silent --concurrency=8 --number-of-queries=60000 \
        --delimiter=';' --create="$(<"$programs/catalogue.sql")" \
        --query="SELECT kind, count(*), group_concat(DISTINCT name) FROM items WHERE id % 3 = 0 GROUP BY kind" ||
        status=1
    awk '/^VmHWM/ { print "memory:", $2 }' "/proc/$server/status"
    kill "$server"
    wait "$server" && return "$status"
}

run_workload() {
    case $1 in
    python) PYTHONMALLOC=malloc timed /usr/bin/python3 "$programs/records.py" ;;
    lua) timed lua5.4 "$programs/trees.lua" ;;
    perl) timed perl "$programs/words.pl" ;;
    sqlite) timed sqlite3 :memory: ".read '$programs/orders.sql'" ;;
    jq) timed jq -nf "$programs/group.jq" ;;
    clang) timed clang++ -std=c++17 -fsyntax-only "$programs/templates.cc" ;;
    optimiser) timed clang++ -std=c++17 -O2 -S -o - "$programs/optimise.cc" ;;
    parser) PYTHONMALLOC=malloc timed /usr/bin/python3 "$programs/syntax.py" ;;
    mariadb) run_mariadb ;;
    ruby) timed ruby "$programs/ledger.rb" ;;
    php) USE_ZEND_ALLOC=0 timed php "$programs/pages.php" ;;
    gawk) timed gawk -f "$programs/visits.awk" ;;
    framed) timed "$built/patterns-framed" deep "$seed" ;;
    objects | symbols) timed "$built/$1" "$1" "$seed" ;;
    requests | discard | tiny | frames | burst) timed "$built/jobs" "$1" "$seed" ;;
    bump | pool) timed "$built/explicit" "$1" "$seed" ;;
    start | thread | forks | scan) timed "$built/process" "$1" "$seed" ;;
    stall)
        rm -f live.json
        PHASE_SIGNAL=USR2 PHASE_FORMAT=json PHASE_REPORT=live.json timed "$built/process" "$1" "$seed"
        ;;
    *) timed "$built/patterns" "$1" "$seed" ;;
    esac
}
