# shellcheck shell=bash disable=SC2154 # ./dev, which sources this, sets $build
# The findings command of ./dev.

# unpack_packages DIRECTORY: those of findings/packages.txt, and what they need that is not installed.
unpack_packages() {
    local root=$1 named lacking package
    cmp -s findings/packages.txt "$root/packages.txt" && return
    mapfile -t named < <(grep -o '^[^# ]\+' findings/packages.txt)
    apt-cache show "${named[0]}" &>/dev/null || apt_get update >&2
    mapfile -t lacking < <(apt-get -s install --no-install-recommends "${named[@]}" |
        awk '$1 == "Inst" { print $2 }')
    rm -rf "$root"
    mkdir -p "$root/archives"
    echo "dev: unpacking ${named[*]} into $root" >&2
    (cd "$root/archives" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download \
        "${named[@]}" "${lacking[@]}" >&2)
    for package in "$root"/archives/*.deb; do dpkg -x "$package" "$root"; done
    cp findings/packages.txt "$root"
}

# Debian has no SQLite with the fix, so the control is conda-forge's.
unpack_fixed_sqlite() {
    [[ ! -e $1/lib/libsqlite3.so ]] || return 0
    micromamba create -q -y -p "$1" -c conda-forge --no-deps 'libsqlite>=3.51.3' >&2 ||
        echo "dev: without micromamba there is no fixed SQLite, and its control will fail" >&2
}

findings() {
    local root
    root=$(realpath -m "$builds/findings")
    need_for build
    unpack_packages "$root"
    unpack_fixed_sqlite "$root/fixed"
    configure product -Dtests=disabled -Dassertions=enabled
    [[ -d $build/findings ]] || meson configure "$build" -Dfindings_root="$root" >&2
    ninja -C "$build" findings-programs >&2
    PYTHONPATH=tools python3 -B findings/hunt.py --programs "$build/findings" "$@"
}
