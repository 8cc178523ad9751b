name: Long local inference

on:
  workflow_dispatch:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  inference:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, platform: LINUX_X64, network: sealed }
          - { os: macos-15, platform: MACOS_ARM64, network: proxy }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      LANES_RUN_LONG_TESTS: "1"
      LANES_MODEL_CACHE_DIR: .cache/managed-models
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            .cache/managed-models
            .cache/test-resources/blobs
          key: models-${{ matrix.platform }}-${{ hashFiles('test-resources/manifests/inference.json', 'examples/decisions/tools/*') }}
          restore-keys: models-${{ matrix.platform }}-
      - run: make prepare-inference
        env:
          LLAMA_SERVER_URL: ${{ vars[format('LLAMA_SERVER_URL_{0}', matrix.platform)] }}
          LLAMA_SERVER_SHA256: ${{ vars[format('LLAMA_SERVER_SHA256_{0}', matrix.platform)] }}
          PIPER_URL: ${{ vars[format('PIPER_URL_{0}', matrix.platform)] }}
          PIPER_SHA256: ${{ vars[format('PIPER_SHA256_{0}', matrix.platform)] }}
      - run: make long-tests ARGS="--network ${{ matrix.network }}"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: inference-evidence-${{ matrix.platform }}
          path: .lanes/reports/long_tests/
          include-hidden-files: true
          if-no-files-found: error
