# shellcheck shell=bash disable=SC2154 # ./dev sets $build
# Measures which lines and branches of the libraries the tests reach.

# coverage [meson test arguments]
coverage() {
    local counts status=0
    need_for build tests running clang
    # Forks end by _exit or a signal, and files are simulated, so nothing can be written at the end.
    # With %c the counters live in a mapped file, and with %m all runs of a program share it.
    local flags="-fcoverage-mapping -mllvm -runtime-counter-relocation -fprofile-update=atomic"
    counts=$(realpath -m "$builds/coverage/counts")
    export LLVM_PROFILE_FILE=$counts/%m%c.profraw
    # Some tests call the compiler themselves, and need its runtime too.
    CC="clang -fprofile-instr-generate" CXX="clang++ -fprofile-instr-generate" \
        configure coverage -Dtests=enabled -Doptimization=1 "-Dc_args=$flags" "-Dcpp_args=$flags"
    meson compile -C "$build"
    rm -rf "$counts"
    # The package's test would object to the names that the compiler's runtime exports.
    EDO_DRIVER=io_uring run_tests --no-suite package "$@" || status=$?
    EDO_DRIVER=epoll run_tests --suite real "$@" || status=$?
    python3 -B tools/coverage_report.py "$build"
    return "$status"
}
