# shellcheck shell=bash disable=SC2154 # ./dev, which sources this, sets $build and $builds
# The docs command of ./dev.

generate_reference() {
    local version
    need_for reference
    version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
    python3 -B tools/reference/generate.py include "$version" "$builds/reference"
    echo "The reference: file://$(realpath "$builds")/reference/html/index.html"
    echo "As man pages:  man -M $builds/reference edo_spawn"
}

# docs [check [unittest arguments]]
docs() {
    if (($# > 0)) && [[ $1 != check ]]; then
        echo "dev: docs takes \"check\" or nothing, not \"$1\"" >&2
        return 2
    fi
    generate_reference
    (($# > 0)) || return 0
    need_for manual
    configure_tests test # CI has built this one already
    meson compile -C "$build" >&2
    env -u EDO_SEED -u EDO_TRACE BUILD="$(realpath "$build")" \
        REFERENCE="$(realpath "$builds")/reference" \
        /usr/bin/python3 -B -m unittest discover --start-directory tests/docs "${@:2}"
}
