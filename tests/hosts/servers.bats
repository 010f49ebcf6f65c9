#!/usr/bin/env bats
# Servers that fork, under a bounded load, on a private socket or on loopback.
load hosts

setup() {
    use_open_folder
}

postgres_answers() {
    "$postgres/pg_isready" --quiet
}

@test "PostgreSQL under pgbench keeps its balances" {
    postgres=$(find /usr/lib/postgresql/*/bin -maxdepth 0 | sort -V | tail -n 1)
    user=()
    if ((EUID == 0)); then # it refuses to run as root
        user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
        install -o nobody -m 600 /dev/null "$REPORT"
        chown nobody .
    fi
    export PGHOST=$PWD PGUSER=tester PGDATABASE=postgres
    "${user[@]}" "$postgres/initdb" --no-sync --auth=trust --username=tester data >/dev/null
    start_server preloaded LD_PRELOAD= "${user[@]}" env LD_PRELOAD="$LIBRARY" PHASE_FORMAT=json PHASE_REPORT="$REPORT" \
        PHASE_STRATEGY="${HOST_STRATEGY:-pool}" "$postgres/postgres" -D data -k "$PWD" -h '' -F
    wait_until postgres_answers
    hosted "$postgres/pgbench" --initialize --quiet
    run -0 hosted "$postgres/pgbench" --client=8 --jobs=2 --transactions=500
    expect_in_order "$output" "processed: 4000/4000"
    run -0 "$postgres/psql" -Atc \
        'SELECT (SELECT sum(abalance) FROM pgbench_accounts) = sum(delta), count(*) FROM pgbench_history'
    expect_equal "$output" "t|4000"
    "${user[@]}" "$postgres/pg_ctl" --silent -D data stop
    wait_for_server
    expect_only_known_leaks
}

# Prints a port that no socket on this machine is using.
free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)) && grep -q "$(printf ':%04X ' $port)" /proc/net/tcp; do :; done
    echo $port
}

serves() {
    [[ -s nginx.pid && $(curl --silent --noproxy '*' "$url") == "$1" ]]
}

configure_nginx() {
    cat >nginx.conf <<CONFIGURATION
daemon off; worker_processes 2; pid nginx.pid; error_log errors.log;
events {}
http {
    access_log off;
    $(printf '%s_temp_path .; ' client_body proxy fastcgi uwsgi scgi)
    server { listen 127.0.0.1:$port; location ~ ^/(page)$ { return 200 "\$1 $1"; } }
}
CONFIGURATION
}

@test "nginx reloads under load" {
    port=$(free_port) url=http://127.0.0.1:$port/page
    configure_nginx 0
    start_server hosted PATH="$PATH:/usr/sbin" nginx -p "$PWD" -e errors.log -c nginx.conf
    wait_until serves "page 0"
    wrk --threads 1 --connections 16 --duration 4s "$url" >load.txt 3>&- &
    for version in 1 2 3; do
        sleep 0.7
        configure_nginx $version
        kill -HUP "$(<nginx.pid)"
        wait_until serves "page $version"
    done
    wait $!
    kill -QUIT "$(<nginx.pid)"
    wait_for_server
    expect_in_order "$(<load.txt)" "requests in"
    run -1 grep -E 'Non-2xx|connect [1-9]|alert|emerg' load.txt errors.log
    expect_report '(events("exit") | length) == 9' # the master, and two workers for each configuration
    expect_only_known_leaks
}
