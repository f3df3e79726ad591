name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - name: Install packages
        run: |
          apt-get update
          apt-get install -y --no-install-recommends gcc libc6-dev meson ninja-build pkg-config \
            liburing-dev libmimalloc-dev libssl-dev
      - name: Build
        run: meson setup build && meson compile -C build
      - name: Test
        run: meson test -C build --print-errorlogs
