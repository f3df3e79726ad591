#!/usr/bin/env bash
# Runs a cluster on loopback until Ctrl-C. usage: cluster.sh EDO-KV DATA-DIRECTORY [PORT...]
set -euo pipefail
program=$1 data=$2 ports=("${@:3}")
((${#ports[@]} > 0)) || ports=(7001 7002 7003)
for port in "${ports[@]}"; do
    [[ $port =~ ^[1-9][0-9]{0,4}$ ]] && ((port < 65536)) && continue
    echo "kv: \"$port\" is no port; usage: ./dev kv [PORT...]" >&2
    exit 2
done

# A log belongs to its cluster, so other ports get other data.
data+=/$(IFS=-; echo "${ports[*]}")
peers=$(IFS=,; echo "${ports[*]/#/127.0.0.1:}")
mkdir -p "$data"

stop() {
    trap '' INT TERM HUP
    for process in $(jobs -p); do
        # Only if it is paused: one that is exiting may be in LeakSanitizer, which SIGCONT hangs.
        if grep -qs '^State:.T' "/proc/$process/status"; then kill -CONT "$process" || true; fi
        kill "$process" 2>/dev/null || true
    done
    wait
    rm -f "$data/ready.$$"
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

mkfifo "$data/ready.$$"
for port in "${ports[@]}"; do
    "$program" --dir "$data/$port" --listen "$port" --peers "$peers" >"$data/ready.$$" &
    if ! read -r line <"$data/ready.$$"; then
        echo "kv: the node on port $port did not start; ./dev kv PORT PORT PORT takes others" >&2
        exit 1
    fi
    echo "process $! is $line"
    rm "$data/ready.$$" && mkfifo "$data/ready.$$" # the node keeps the old one open
done

cat <<TEXT

Any node answers, and a majority is enough. Try these, and kill -9 the leader:
  redis-cli -p ${ports[0]} set greeting hello
  redis-cli -p ${ports[-1]} get greeting
  redis-cli -p ${ports[-1]} info
The data is kept in $data. Ctrl-C stops all nodes.

TEXT
wait
