# This watches an outside service. Never make it a required check.
name: External probe of the pinned models

on:
  workflow_dispatch:
  schedule:
    - cron: "29 5 * * *"

permissions:
  contents: read

jobs:
  probe:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: make external-probe
