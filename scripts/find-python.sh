#!/bin/sh
# Prints the path of a Python of the given version, from conda-forge if this machine has none.
set -eu
cd "$(dirname "$0")/.."

own="$PWD/.cache/pythons/$1"
for python in "$(command -v "python$1" || true)" "$HOME/.pyenv/versions/$1".*/bin/python "$own/bin/python"; do
    if [ -n "$python" ] && "$python" -c "" 2>/dev/null; then
        echo "$python"
        exit
    fi
done
micromamba create --quiet --yes --prefix "$own" --channel conda-forge "python=$1" >&2
echo "$own/bin/python"
