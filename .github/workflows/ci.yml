name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # The tests of a full disk mount one in a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # scripts/git takes recent versions of git from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
      - run: PATH="$RUNNER_TEMP/micromamba:$PATH" .ci/run

  install:
    strategy:
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy && rustup default 1.95
      # These runners have no container engine, so they get the unit tests and the demo on the host.
      - if: runner.os == 'macOS'
        run: |
          rustup target add aarch64-unknown-linux-musl
          cargo clippy --locked -- -D warnings
          cargo test --locked --lib
      - run: scripts/test-install
