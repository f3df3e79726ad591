#!/usr/bin/env bash
# ./dev new DIR: copies examples/starter, with an archive of the library's sources for its wrap file.
set -euo pipefail
edo=$(realpath "$(dirname "$0")/..")
library=(LICENSE meson.build meson_options.txt include libc-hooks packaging provider runtime tls tools)

refuse() {
    echo "dev: $1" >&2
    exit "$2"
}

[[ $# == 1 && -n $1 && $1 != -* ]] ||
    refuse "usage: ./dev new DIR (write ./-name for a name that begins with a dash)" 2
target=$(realpath -m "$1")
[[ $1$target != *[$'\n|\\']* ]] || refuse "Meson cannot build under a name with \\, | or a line break" 1
if [[ -e $target || -L $1 ]]; then
    [[ -d $target && -z $(find "$target/" -mindepth 1 -maxdepth 1 ! -name .git) ]] ||
        refuse "$1 exists and is not an empty folder; nothing was written" 1
fi

# The name goes into Meson's source and a heading, so it keeps only what is plain in both.
name=$(basename "$target" | LC_ALL=C tr -cs 'A-Za-z0-9_' - | sed 's/^-//; s/-$//')

draft=$(mktemp -d)
trap 'rm -rf "$draft"' EXIT
cp -R "$edo/examples/starter/." "$draft"
sed -i "1s/starter/${name:-service}/" "$draft/meson.build" "$draft/README.md"
mkdir "$draft/subprojects/packagefiles"
tar -C "$edo" -czf "$draft/subprojects/packagefiles/edo.tar.gz" --transform 's,^,edo/,' \
    --owner 0 --group 0 --exclude __pycache__ "${library[@]}"
mkdir -p "$target"
cp -R "$draft/." "$target"

printf 'Started a project. Next:\n\n  cd %q\n' "$target"
echo "  meson setup build && meson compile -C build"
echo "  meson test -C build --print-errorlogs"
