name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, guest: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu, guest: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin, guest: aarch64-unknown-linux-musl }
          - { os: macos-15-intel, target: x86_64-apple-darwin, guest: x86_64-unknown-linux-musl }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
      GUEST: ${{ matrix.guest }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --target "$GUEST" && rustup default 1.95
      - run: cargo build --locked --release
      - run: test "wgm ${GITHUB_REF_NAME#v}" = "$(target/release/wgm --version)"
      - run: scripts/archive target/release/wgm "wgm-$GITHUB_REF_NAME-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum ./*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
