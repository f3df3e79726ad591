# shellcheck shell=bash
# Installs what ./dev needs on Debian 12, and names it elsewhere.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need PACKAGE[:ARCHITECTURE]...
need() {
    local package missing=()
    if ! grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
        echo "dev: this needs what Debian 12 has in: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "dev: installing ${missing[*]}" >&2
    for package in "${missing[@]}"; do
        [[ $package != *:* ]] || as_root dpkg --add-architecture "${package#*:}"
    done
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian 12's plain rustc is too old for the peers; its -web packages are not.
need_rust() {
    command -v cargo >/dev/null || need ca-certificates cargo-web rustfmt-web rust-web-clippy
}
