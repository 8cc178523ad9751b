name: Set up
description: Python, this project's environment, and permission to seal a run
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    - name: Allow the user namespaces that the seal needs
      if: runner.os == 'Linux'
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - shell: bash
      run: make venv
