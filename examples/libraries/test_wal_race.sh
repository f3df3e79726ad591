#!/bin/sh
# usage: test_wal_race.sh PROGRAM
# If a sweep finds SQLite's WAL-reset race, it replays and its story names a stall in the library.
# How far that shrinks depends on the machine's speed. A distribution may
# have mended any version, so only one package has to fail, and only upstream's fix has to pass.
set -eu
program=$1
faulty=3.40.1-2+deb12u2 fixed=3.51.3
cause='EDO_ALWAYS("the database is intact") failed'
story=$(mktemp)
trap 'rm -f "$story"' EXIT

if said=$("$program" --seed 1 --seeds 2000 --shrink "$story" 2>&1); then
    echo "$said"
    [ "$(dpkg-query -W -f='${Version}' libsqlite3-0 2>/dev/null)" != "$faulty" ]
    exit
fi
echo "$said"
if pkg-config --atleast-version="$fixed" sqlite3; then exit 1; fi
seed=$(echo "$said" | sed -n 's/^wal: seed \([0-9]*\) failed.*/\1/p')
"$program" --seed "$seed" --check-determinism 2>&1 | grep -F "$cause"
"$program" --story "$story" 2>&1 | grep -F "$cause"
grep '^# stall .*(libsqlite3\.so.*+0x' "$story"
