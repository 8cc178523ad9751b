name: Refresh test resources

on:
  workflow_dispatch:
  schedule:
    - cron: "43 4 * * 1"

permissions:
  contents: read
  packages: write

jobs:
  publish:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: sh scripts/bundles.sh record smoke
      - run: sh scripts/bundles.sh verify smoke
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: sh scripts/bundles.sh publish smoke "ghcr.io/$GITHUB_REPOSITORY/test-resources"
