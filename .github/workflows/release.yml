# A tag such as v0.1.0 publishes a release. Started by hand, this does all but the publishing.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        # The Linux runners' glibc, 2.35, is the oldest that the archives are sure to run on.
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Read the version
        id: package
        run: |
          # dist does not build with --locked, so a stale Cargo.lock has to be noticed here.
          version=$(cargo metadata --locked --format-version 1 | jq -er '.packages[] | select(.name == "keelson").version')
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has the version $version."
            exit 1
          fi
          echo "version=$version" >> "$GITHUB_OUTPUT"
      - run: cargo install cargo-dist --version 0.34.0 --locked
      - run: dist build --artifacts local --target "$TARGET"
      - name: Install from the archive
        uses: ./
        with:
          version: ${{ steps.package.outputs.version }}
          from: target/distrib
      - run: keelson validate builtin:shop
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: target/distrib/keelson-*.tar.gz*
          if-no-files-found: error

  image:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: docker build --file Containerfile --tag keelson .
      - run: docker run --rm keelson keelson validate builtin:shop

  publish:
    if: github.event_name == 'push'
    needs: [archive, image]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: release
          merge-multiple: true
      - run: .ci/licenses > release/THIRD-PARTY-LICENSES.txt
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" release/* install.sh
