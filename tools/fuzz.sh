# shellcheck shell=bash disable=SC2154 # ./dev, which sources this, sets $build
# The fuzz command of ./dev.

# fuzz_target NAME [SECONDS]
fuzz_target() {
    local name=$1 log=$build/$1.log seeds flags
    seeds=$(printf '%s\n' tests/fuzz/seeds/"$name"/* | LC_ALL=C sort | paste -sd,)
    if [[ -n ${2:-} ]]; then
        mkdir -p "$build/corpus/$name"
        flags=(-max_total_time="$2" "$build/corpus/$name")
    else
        # Some of the values that are compared are addresses, which differ from run to run.
        flags=(-seed=1 -runs=5000 -use_cmp=0)
    fi
    # The parsers explain every bad input on stderr. A small quarantine spares most page faults.
    if ! env -i PATH="$PATH" ASAN_OPTIONS=quarantine_size_mb=8 \
        ${EDO_DRIVER:+"EDO_DRIVER=$EDO_DRIVER"} "$build/tests/fuzz/fuzz-$name" \
        "${flags[@]}" -seed_inputs="$seeds" -timeout=20 -close_fd_mask=2 \
        -artifact_prefix="$build/$name-" >"$log" 2>&1; then
        tail -n 50 "$log"
        echo "fuzz: $name FAILED; to see why: $build/tests/fuzz/fuzz-$name INPUT"
        return 1
    fi
    awk -v name="$name" '$2 == "DONE" {
        printf "fuzz: %-10s %9d inputs, %4d edges, %5d features\n", name, substr($1, 2), $4, $6 }' "$log"
}

# fuzz [SECONDS [TARGET...]]
fuzz() {
    local seconds=${1:-} targets=("${@:2}") name
    if (($# > 0)) && [[ ! $seconds =~ ^[1-9][0-9]{0,8}$ ]]; then
        echo "dev: fuzz takes a whole number of seconds, and \"$seconds\" is none" >&2
        return 2
    fi
    ((${#targets[@]} > 0)) || mapfile -t targets < <(ls tests/fuzz/seeds)
    for name in "${targets[@]}"; do
        [[ -f tests/fuzz/$name.c && -d tests/fuzz/seeds/$name ]] && continue
        echo "dev: there is no fuzz target \"$name\"; tests/fuzz/seeds has a folder for each" >&2
        return 2
    done
    need_for build clang fuzz
    # Only the parsers are optimised, which halves the time to build.
    CC=clang configure fuzz -Dfuzz=true -Dexamples=false -Doptimization=0 -Db_lundef=false \
        -Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all
    ninja -C "$build" fuzzers >&2
    export build seconds
    export -f fuzz_target
    # shellcheck disable=SC2016 # the inner shell expands them
    printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz_target "$1" "$seconds"' -
}
