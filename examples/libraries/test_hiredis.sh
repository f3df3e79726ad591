#!/bin/sh
# usage: test_hiredis.sh HIREDIS-SIM
set -eu

"$1" careful --seed 1 --seeds 8 --check-determinism

status=0
said=$("$1" resend --seed 1 --seeds 8 --keep-going 2>&1) || status=$?
echo "$said"
[ "$status" = 1 ]
echo "$said" | grep -q 'not linearizable'
