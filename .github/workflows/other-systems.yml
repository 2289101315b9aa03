# Linux is checked by .ci/run. This workflow has not been run yet, so expect it to find faults.
name: macOS and Windows

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests build the last release from the history
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm install --prefix e2e/node --no-package-lock --no-audit --no-fund --ignore-scripts
      - run: go vet ./...
      # Without CI=true, a test that needs PostgreSQL, Vault or the like skips.
      - run: CI=false go test -p=2 -timeout=40m ./...
