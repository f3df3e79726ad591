#!/usr/bin/env bash
# Shows one source file, counter.c, serving real clients and running in the simulator. Then finds,
# shrinks and draws a bug in edo-kv.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/examples/counter-sim || ! -x $1/zoo/kv ]]; then
    echo "usage: $0 BUILD_DIR (a finished build of edo with its examples, and zoo/kv)" >&2
    exit 2
fi
build=$1 examples=$1/examples
unset EDO_SEED EDO_TRACE ZOO_BUG

# Beside the build, since /tmp is often in memory, where a sync costs nothing.
scratch=$(mktemp -d "$examples/demo.XXXXXX")
server=

stop_server() {
    if [[ -n $server ]]; then
        kill "$server" 2>/dev/null || true
        wait "$server" || true
        server=
    fi
}
trap 'stop_server; rm -rf "$scratch"' EXIT

fail() {
    echo "demo: $1" >&2
    exit 1
}

show() {
    echo "\$ $*"
    "$@"
}

serve_real_clients() {
    echo "1. The service on io_uring, on all $(nproc) cores, under load from another process"
    local command=("$examples/counter" --listen 127.0.0.1:0 "$scratch") greeting
    echo "\$ ${command[*]} &"
    mkfifo "$scratch/greeting"
    "${command[@]}" >"$scratch/greeting" &
    server=$!
    read -r -t 30 greeting <"$scratch/greeting" || fail "the service did not start"
    echo "$greeting"
    show "$examples/counter-load" "127.0.0.1:${greeting##* }" || fail "the load failed"
    stop_server
}

sweep() {
    printf '\n2. The same source in the simulator, on 1 to 8 workers, once for each of 1,000 seeds\n'
    show "$examples/counter-sim" 2>&1 | tee "$scratch/sweep" || fail "a seed failed"
    grep -qx 'seeds passed: 1000' "$scratch/sweep" || fail "the sweep did not run 1,000 seeds"
}

# Runs a command that must end in the planted race, and keeps its output in a file.
expect_race() {
    local output=$1 status=0
    shift
    "$@" >"$output" 2>&1 || status=$?
    if [[ $status -ne 1 ]] || ! grep -q 'failed: a data race' "$output"; then
        tail "$output" >&2
        fail "the planted race did not show (exit status $status)"
    fi
}

find_and_replay_race() {
    printf '\n3. The same without its mutex: the sweep reports the data race\n'
    expect_race "$scratch/found" show "$examples/counter-sim" --racy
    cat "$scratch/found"
    local replay run
    replay=$(grep -o -m 1 'EDO_SEED=.*' "$scratch/found") || fail "no replay command was printed"

    printf '\nThat command replays it, here twice and with a trace:\n'
    for run in 1 2; do
        echo "\$ EDO_TRACE=trace $replay"
        expect_race "$scratch/trace$run" env EDO_TRACE=trace bash -c "$replay"
    done
    echo ...
    sed '/failed: a data race/,$d' "$scratch/trace1" | tail -n 6
    cmp "$scratch/trace1" "$scratch/trace2" || fail "the two traces differ"
    local lines
    lines=$(wc -l <"$scratch/trace1")
    ((lines > $(wc -l <"$scratch/found"))) || fail "the replay wrote no trace"
    printf '\nThe two traces, of %d lines, are byte-identical.\n' "$lines"
}

find_bug_in_store() {
    printf '\n4. edo-kv, a store on Raft: 3 or 5 nodes under every fault, 20 virtual seconds a seed\n'
    show "$examples/kv/edo-kv-sim" --quiet --seed 1 --seeds 100 cluster || fail "a seed failed"

    printf '\n5. The same with one sync left out: the bug is found, shrunk and drawn\n'
    local story=$build/kv.story page=$build/kv.html status=0
    rm -f "$story" "$page"
    show env ZOO_BUG=ack-before-durable "$build/zoo/kv" --quiet --seed 3 --seeds 1000 \
        --shrink "$story" --html "$page" cluster 2>&1 || status=$?
    [[ $status -eq 1 && -s $story && -s $page ]] || fail "the planted bug did not show"
    printf '\nTo replay it, put ZOO_BUG=ack-before-durable before one of those commands.\n'
    printf 'Its timeline: file://%s\n' "$(realpath "$page")"
}

serve_real_clients
sweep
find_and_replay_race
find_bug_in_store
