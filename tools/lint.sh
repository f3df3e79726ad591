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
    need_rust
    sources '*.[ch]' '*.cpp' | xargs -0 clang-format -i
    cargo fmt --manifest-path benches/peers/Cargo.toml --all
}

# In the tests' own builds, which spares CI two more.
build_strictly() {
    configure_tests "$1"
    meson configure "$build" -Dwerror=true -Dbenches=true >&2
    meson compile -C "$build"
}

lint_c() {
    need clang-format clang-tidy
    sources '*.[ch]' '*.cpp' | xargs -0 clang-format --dry-run --Werror
    build_strictly test
    build_strictly clang
    # .clang-tidy includes clang's static analyser.
    sources '*.c' '*.cpp' | xargs -0 -P "$(nproc)" -n 1 clang-tidy --quiet -p "$build" 2>&1 |
        sed '/ generated\.$/d'
}

lint_scripts() {
    need shellcheck flake8 mypy eslint
    sources '*.js' | NODE_PATH=/usr/share/nodejs xargs -0 /usr/bin/eslint -f unix
    sources '*.sh' | xargs -0 shellcheck -x dev .ci/run tools/edo-node-local
    sources '*.py' | xargs -0 flake8 --max-line-length 100
    sources '*.py' | xargs -0 mypy --strict --cache-dir "$builds/mypy"
}

lint_rust() {
    need_rust
    cargo fmt --manifest-path benches/peers/Cargo.toml --all --check
    (cd benches/peers && cargo clippy --quiet --workspace -- -D warnings)
}

lint() {
    lint_scripts
    lint_rust
    lint_c
    echo "lint: no findings"
}
