#!/usr/bin/env bats
# Servers that fork, under a bounded load, on a private socket or on loopback.
load hosts

setup() {
    use_open_folder
}

postgres_answers() {
    "$postgres/pg_isready" --quiet
}

postgres_session() {
    export PGHOST=$PWD PGUSER=tester PGDATABASE=postgres
    ((EUID != 0)) || chown nobody .
    plain "$postgres/initdb" --no-sync --auth=trust --username=tester data >/dev/null
    start_server "$1" "$postgres/postgres" -D data -k "$PWD" -h '' -F
    wait_until postgres_answers
    "$1" "$postgres/pgbench" --initialize --quiet 2>/dev/null
    "$1" "$postgres/pgbench" --client=8 --jobs=2 --transactions=500 --random-seed=1 2>&1 | grep processed
    plain "$postgres/psql" -Atc 'SELECT (SELECT sum(abalance) FROM pgbench_accounts), sum(delta) FROM pgbench_history'
    plain "$postgres/pg_ctl" --silent -D data stop
    wait_for_server
}

@test "PostgreSQL under pgbench" {
    postgres=$(find /usr/lib/postgresql/*/bin -maxdepth 0 | sort -V | tail -n 1)
    run_as_ordinary_user # it refuses to run as root
    same_output postgres_session
    expect_in_order "$(<hosted.output)" "processed: 4000/4000"
    valgrind_confirms postgres_session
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

nginx_session() {
    port=$(free_port) url=http://127.0.0.1:$port/page
    configure_nginx 0
    PATH=$PATH:/usr/sbin start_server "$1" nginx -p "$PWD" -e errors.log -c nginx.conf
    wait_until serves "page 0"
    wrk --threads 1 --connections 16 --duration 3s "$url" >load.txt 3>&- &
    for version in 1 2 3; do
        sleep 0.6
        configure_nginx $version
        kill -HUP "$(<nginx.pid)"
        wait_until serves "page $version"
    done
    wait $!
    kill -QUIT "$(<nginx.pid)"
    wait_for_server
    grep -Eoh 'requests in|Non-2xx|connect [1-9]|alert|emerg' load.txt errors.log
}

@test "nginx reloads under load" {
    same_output nginx_session
    expect_equal "$(<hosted.output)" "requests in"
    expect_report '(events("exit") | length) == 9' # the master, and two workers for each configuration
    valgrind_confirms nginx_session
}
