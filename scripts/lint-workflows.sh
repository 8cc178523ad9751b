#!/bin/sh
# Checks the workflows with actionlint, and the scripts that they call with shellcheck.
set -eu
cd "$(dirname "$0")/.."
prefix="$PWD/.cache/workflow-linters"
PATH="$PATH:$prefix/bin"

if ! command -v actionlint >/dev/null || ! command -v shellcheck >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "Put actionlint and shellcheck on PATH, or micromamba, which can install them." >&2
        exit 3
    fi
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge actionlint shellcheck
fi
actionlint .github/workflows/*.yml

# The workflow that `lanes init` gives to other projects.
adopter=$(mktemp -d)
trap 'rm -rf "$adopter"' EXIT
lanes="$PWD/.venv/bin/lanes"
(cd "$adopter" && git init --quiet && "$lanes" init >/dev/null && actionlint .github/workflows/*.yml)

shellcheck scripts/*.sh examples/*/*.sh examples/*/tools/*.sh
