# shellcheck shell=bash disable=SC2154 # ./dev, which sources this, sets $build
# The format and lint commands of ./dev.

# sources PATTERN...: the project's files with such names, each ended by a zero byte.
sources() {
    local pattern
    for pattern; do
        find . \( -name .git -o -path ./build -o -name target -o -path "./$builds" \) -prune -o -name "$pattern" -print0
    done
}

format() {
    need clang-format
    need_for rust go
    gofmt -w benches/peers/go tests/tls
    sources '*.[ch]' '*.cpp' | xargs -0 clang-format -i
    cargo fmt --manifest-path benches/peers/Cargo.toml --all
}

# In the tests' own build, which spares CI another.
lint_gcc() {
    need_for peers
    configure_tests test -Dwerror=true -Dbenches=true
    meson configure "$build" -Dwerror=true -Dbenches=true >&2
    meson compile -C "$build"
    python3 tools/includes.py . "$build"
}

# .clang-tidy includes clang's warnings and its static analyser, so nothing needs to be built.
lint_clang() {
    local files
    need_for clang tidy tests peers
    sources '*.[ch]' '*.cpp' | xargs -0 clang-format --dry-run --Werror
    # shellcheck source=tools/findings.sh
    source tools/findings.sh
    unpack_packages "$builds/lint-packages"
    CC=clang CXX=clang++ configure lint -Dtests=enabled -Dwerror=true -Dbenches=true \
        -Dfindings_root="$(realpath "$builds/lint-packages")"
    mapfile -d '' files < <(sources '*.c' '*.cpp')
    python3 tools/tidy.py "$build" "${files[@]}"
}

# The libraries' C keeps at least 9 assertions for 1,000 lines. A static_assert does not count.
count_assertions() {
    find runtime provider libc-hooks tls include -name '*.[ch]' -exec cat {} + | awk '
        /(^|[^_[:alnum:]])assert\(/ { count++ }
        END {
            needed = int((9 * NR + 999) / 1000)
            printf "lint: %d assertions in %d lines, which need %d\n", count, NR, needed
            exit count < needed
        }'
}

lint_scripts() {
    need_for scripts
    python3 tools/includes.py
    sources '*.js' | NODE_PATH=/usr/share/nodejs xargs -0 /usr/bin/eslint -f unix
    sources '*.sh' | xargs -0 shellcheck -x dev .ci/run tools/edo-node-local
    sources '*.py' | xargs -0 flake8 --max-line-length 100
    sources '*.py' | xargs -0 mypy --strict --cache-dir "$builds/mypy"
    count_assertions
}

lint_rust() {
    need_for rust
    cargo fmt --manifest-path benches/peers/Cargo.toml --all --check
    (cd benches/peers && cargo clippy --quiet --workspace -- -D warnings)
}

lint_go() {
    need_for go
    gofmt -d benches/peers/go tests/tls | (! grep .)
    (cd benches/peers/go && go vet)
    go vet tests/tls/peer.go
}

# lint [PART...]
lint() {
    local part
    (($# > 0)) || set -- scripts rust go gcc clang
    for part; do
        [[ $(type -t "lint_$part") == function ]] && continue
        echo "dev: lint has no part \"$part\"; it has scripts, rust, go, gcc and clang" >&2
        return 2
    done
    for part; do "lint_$part"; done
    echo "lint: no findings"
}
