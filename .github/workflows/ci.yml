name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# A new push to a pull request cancels its run. A run on main finishes.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      # The committed kernel images are the bytes that Debian 12's clang and lz4 give, and .ci/hip takes
      # ROCm 5.2 from Debian 12. compat/rust.py reads only the rustdoc JSON of Rust 1.95.
      image: rust:1.95.0-bookworm
      # Tests leave orphaned processes for init to reap. ThreadSanitizer turns off address randomisation,
      # which Docker's default seccomp profile forbids.
      options: --init --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-version: 2.9.0-0
          init-shell: none

      - name: Install what .ci/run expects
        run: |
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -y -qq python3-pip python3-venv
          # The checkout belongs to the runner's user, and the container runs as root.
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - run: .ci/run
