#!/bin/sh
# usage: logged.sh LOG COMMAND...
# Keeps the command's output in LOG, and shows it only if the command fails.
log=$1
shift
"$@" >"$log" 2>&1 && exit
cat "$log"
exit 1
