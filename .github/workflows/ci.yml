name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install, lint, smoke benchmark, wheel and tests
        run: bash .ci/run

  # Not run yet, so a failure does not block a change.
  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    continue-on-error: true
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Smoke benchmark
        run: make smoke
      - name: Tests, without those that start servers or clusters, need Chromium or call faiss directly
        run: make test ARGS="--ignore tests/runs/test_processes.py --ignore tests/report/test_page.py --ignore tests/search/test_hamming.py"
