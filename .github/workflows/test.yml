name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  DENO_VERSION: 2.9.6

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: denoland/setup-deno@v2
        with:
          deno-version: ${{ env.DENO_VERSION }}
      - name: Run every check
        if: runner.os == 'Linux'
        run: |
          # Ubuntu otherwise lets only root make the namespaces that the sandbox and the real clients run in.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          .ci/run
      - name: Run the tests
        if: runner.os != 'Linux'
        run: |
          # Without CI set, a test whose tool is missing here is listed as ignored.
          unset CI
          deno install --frozen
          deno task check
          deno task test
