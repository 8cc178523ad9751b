name: Pre-merge gate

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: pre-merge-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - uses: mamba-org/setup-micromamba@v2
      - run: make lint lint-workflows

  bundle:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: sh scripts/bundles.sh record smoke
      - uses: actions/upload-artifact@v4
        with:
          name: bundles
          path: .cache/test-resources/bundles/
          include-hidden-files: true
          if-no-files-found: error

  short-lane:
    needs: bundle
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v5
        with:
          name: bundles
          path: .cache/test-resources/bundles/
      - run: sh scripts/bundles.sh verify smoke
      - run: make test-functional ARGS="--network sealed"
        env:
          TEST_RESOURCE_SET: smoke
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: functional-report
          path: .lanes/reports/functional/
          include-hidden-files: true
