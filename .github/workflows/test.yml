name: test

on:
  push:
  pull_request:
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: latest releases
            packages: ""
          - name: pre-releases of NumPy and scikit-learn
            packages: --pre numpy scikit-learn
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # Clippy's lints change with the toolchain, so this pin is that of the Rust linters.
      - run: rustup toolchain install 1.100 --component clippy,rustfmt && rustup default 1.100
      - run: bash .ci/run ${{ matrix.packages }}
