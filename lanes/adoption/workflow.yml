name: Lanes

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  contents: read

env:
  # Where pip gets Lanes, such as git+https://HOST/nox-lanes@COMMIT. It is on no package index.
  LANES_SOURCE: @SOURCE@

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON@"
      - name: Install Lanes
        run: pip install "${LANES_SOURCE:?set this repository variable to the git URL of Lanes}"
      - name: Allow the user namespaces that the seal needs
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Fetch the declared resources
        if: hashFiles('test-resources/manifests/default*.json') != ''
        run: lanes resources update
        env:
          LANES_TEST_RESOURCES_ONLINE: "1"
      - run: nox -s @LINT@ -- --format github
      - name: Run the functional lane, and unit where there is one
        run: nox -t @SHORT@ -- --network sealed
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: lanes-reports
          path: .lanes/reports/
          include-hidden-files: true
