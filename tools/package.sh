# shellcheck shell=bash disable=SC2154 # ./dev, which sources this, sets $build and $builds
# The package, abi and installs commands of ./dev.

# The last commit as a tarball, and Debian's packages from that tarball.
package() {
    need_for build debian reference
    configure dist -Dexamples=false
    rm -rf "$build/meson-dist" "$builds/package"
    meson dist -C "$build" --allow-dirty --no-tests --formats gztar >&2
    mkdir -p "$builds/package/source"
    cp "$build"/meson-dist/* "$builds/package"
    (
        cd "$builds/package/source" || exit
        tar -xf ../edo-*.tar.gz --strip-components 1
        dpkg-buildpackage --build=binary --no-sign >&2
    )
    rm -rf "$builds/package/source"
    ls -d "$builds"/package/*.{tar.gz,deb}
}

# abi [check|record]
abi() {
    local library mode=${*:-check}
    if [[ $mode != check && $mode != record ]]; then
        echo "dev: abi takes \"check\", \"record\" or nothing, not \"$mode\"" >&2
        return 2
    fi
    need_for build abi
    # The optimiser merges like functions, and their types go missing.
    CC=gcc configure abi -Doptimization=0 -Dtls=enabled -Dexamples=false
    meson compile -C "$build" runtime/real/edo:shared_library tls/edo-tls:shared_library >&2
    for library in runtime/real/libedo tls/libedo-tls; do
        tools/abi.sh "$mode" "$build/$library.so" "packaging/${library##*/}.abi"
    done
}

# installs [unittest's arguments]
installs() {
    need_for build tests debian reference abi installs
    (($# > 0)) || abi check
    configure_tests test
    BUILD=$(realpath "$build") python3 -B tests/package/test_installs.py -v "$@"
}
