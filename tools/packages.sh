# shellcheck shell=bash
# Installs what ./dev needs on Debian and its derivatives, and names it elsewhere.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# os_release FIELD
os_release() {
    sed -n "s/^$1=//p" /etc/os-release 2>/dev/null | tr -d "\"'" || true
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 "$@"
}

# Installs those that apt has, since one that a derivative lacks or renames would stop them all.
install_packages() {
    local package found=() unknown=()
    for package; do
        [[ $package != *:* ]] || as_root dpkg --add-architecture "${package#*:}" || return
    done
    apt_get update >&2 || return
    for package; do
        if [[ $(LC_ALL=C apt-cache policy "$package") == *'Candidate: '[0-9]* ]]; then
            found+=("$package")
        else
            unknown+=("$package")
        fi
    done
    ((${#unknown[@]} == 0)) || echo "dev: apt does not have: ${unknown[*]}" >&2
    apt_get install --no-install-recommends "${found[@]}" >/dev/null && ((${#unknown[@]} == 0))
}

# need PACKAGE[:ARCHITECTURE]...: fails only on the releases that the names are known to suit.
need() {
    local package missing=()
    if [[ " $(os_release ID) $(os_release ID_LIKE) " != *' '@(debian|ubuntu)' '* ]]; then
        echo "dev: this needs what Debian has in: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "dev: installing ${missing[*]}" >&2
    install_packages "${missing[@]}" && return
    [[ $release != debian-1[23] ]] || return 1
    echo "dev: going on without them all" >&2
}

release=$(os_release ID)-$(os_release VERSION_ID)
other=aarch64 other_debian=arm64
[[ $(uname -m) != aarch64 ]] || other=x86_64 other_debian=amd64

declare -A packages_for=(
    [build]="gcc libc6-dev patch meson ninja-build pkg-config liburing-dev libmimalloc-dev libssl-dev"
    [tests]="g++ binutils libcmocka-dev libcurl4-openssl-dev libhiredis-dev libhttp-parser-dev
        libsqlite3-dev uuid-dev golang-go"
    [running]="ca-certificates chromium curl gdb openssl parallel tzdata
        nodejs node-redis python3-redis redis-tools" # the last has the server, but starts no service
    [clang]="clang libclang-rt-dev llvm"
    [tidy]="clang-format clang-tidy libc6-dev-$other_debian-cross"
    [scripts]="shellcheck flake8 mypy eslint python3-markdown-it"
    [reference]="python3 universal-ctags clang-format"
    [manual]="mandoc openssl python3-markdown-it redis-tools"
    [debian]="build-essential debhelper git"
    [abi]="abigail-tools binutils"
    [installs]="cmake openssl"
    [peers]="libuv1-dev"
    [go]="golang-go"
    [fuzz]="g++"
    [cross]="qemu-user gcc-${other/_/-}-linux-gnu libc6-dev-$other_debian-cross
        liburing-dev:$other_debian libmimalloc-dev:$other_debian libcmocka-dev:$other_debian"
    [rust]="ca-certificates cargo rustfmt rust-clippy"
    [root]="debootstrap git"
)
# Debian 12's plain rustc is too old for the peers; its -web packages are not.
[[ $release != debian-12 ]] ||
    packages_for[rust]="ca-certificates cargo-web rustfmt-web rust-web-clippy"
! command -v go >/dev/null || packages_for[go]=
! command -v cargo >/dev/null || packages_for[rust]=

# need_for PURPOSE...: in one run of apt.
need_for() {
    local purpose all=
    for purpose; do all+=" ${packages_for[$purpose]}"; done
    # shellcheck disable=SC2086 # it is a list
    [[ $all == ' ' ]] || need $all
}

# use_current_go DIRECTORY: Debian's Go is too old to be a fair peer, so this installs conda-forge's
# there if it can. Without one, benches/runtimes.py leaves Go's rows out and says so.
use_current_go() {
    local oldest=1.26 go
    for go in go "$1/bin/go"; do
        printf '%s\n' "go$oldest" "$("$go" env GOVERSION 2>/dev/null)" | sort -CV || continue
        [[ $go == go ]] || PATH=$(realpath "$1")/bin:$PATH
        return
    done
    command -v micromamba >/dev/null || return 0
    echo "dev: installing Go into $1" >&2
    micromamba create -q -y -p "$(realpath -m "$1")" -c conda-forge "go-nocgo>=$oldest" >&2 ||
        return 0
    PATH=$(realpath "$1")/bin:$PATH
}
