#!/bin/sh
# usage: test_wal_race.sh PROGRAM
# If a sweep finds SQLite's WAL-reset race, it replays and shrinks to one stall in the library.
# A distribution may have mended any version, so only one package has to fail, and only upstream's
# fix has to pass.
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
events() { grep -c -E '^(fault|switch) ' "$1"; }
# Shrinking stops after 27 s, so a slow or busy machine goes on from where it got to.
for _ in 1 2 3 4; do
    [ "$(events "$story")" -gt 1 ] || break
    "$program" --story "$story" --shrink "$story.next" >/dev/null 2>&1 || mv "$story.next" "$story"
done
"$program" --story "$story" 2>&1 | grep -F "$cause"
[ "$(events "$story")" -eq 1 ]
grep '^# stall .*(libsqlite3\.so.*+0x' "$story"
