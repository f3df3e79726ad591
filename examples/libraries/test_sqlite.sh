#!/bin/sh
# usage: test_sqlite.sh SQLITE-SIM
set -eu

"$1" extra --seed 1 --seeds 10 --check-determinism

status=0
said=$("$1" off --seed 1 --seeds 10 --keep-going 2>&1) || status=$?
echo "$said"
[ "$status" = 1 ]
echo "$said" | grep -q 'EDO_ALWAYS("no acknowledged commit is lost") failed'
