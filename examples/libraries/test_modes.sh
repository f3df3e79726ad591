#!/bin/sh
# usage: test_modes.sh PROGRAM SEEDS SOUND-MODE FAULTY-MODE FAILURE
# The first mode passes under the canary, and a sweep of the second reports that failure.
set -eu
program=$1 seeds=$2 sound=$3 faulty=$4 failure=$5

"$program" "$sound" --seed 1 --seeds "$seeds" --check-determinism

status=0
said=$("$program" "$faulty" --seed 1 --seeds "$seeds" --keep-going 2>&1) || status=$?
echo "$said"
[ "$status" = 1 ]
echo "$said" | grep -qF "$failure"
