#!/usr/bin/env bash
# abi.sh record|check LIBRARY BASELINE: what a shared library promises to programs built against it.
set -euo pipefail
mode=$1 library=$2 baseline=$3

# Without debug information only names would be compared.
if [[ $(readelf --sections "$library") != *.debug_info* ]]; then
    echo "abi: $library has no debug information" >&2
    exit 1
fi

describe() {
    abidw --suppressions "$(dirname "$0")/../packaging/private.abignore" --drop-undefined-syms \
        --exported-interfaces-only --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs \
        --no-elf-needed --no-parameter-names --type-id-style hash --out-file "$1" "$library"
}

if [[ $mode == record ]]; then
    describe "$baseline"
    exit
fi

current=$(mktemp)
trap 'rm -f "$current"' EXIT
describe "$current"
if ! abidiff --no-default-suppression --no-added-syms "$baseline" "$current"; then
    echo "abi: ${library##*/} differs from $baseline; see docs/installing.md#compatibility" >&2
    exit 1
fi
echo "abi: ${library##*/} keeps all of $baseline"
