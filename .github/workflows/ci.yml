name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  run:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    container: debian:12 # where ./dev does all the set-up
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: checks, command: .ci/run }
          - { name: sanitizers, command: ./dev sanitize }
          - { name: x86_64, command: ./dev wheel, keep: dist }
          - { name: aarch64, command: ./dev wheel --aarch64, keep: dist/aarch64 }
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git zstd
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ matrix.name }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.name }}-
      - run: ${{ matrix.command }}
      - if: matrix.keep
        uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.name }}
          path: ${{ matrix.keep }}
          if-no-files-found: error
