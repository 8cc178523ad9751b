#!/bin/sh
# Installs the pinned llama.cpp into .cache/runtimes/llama.cpp, below the current folder.
set -eu
pin='llama.cpp=9222=cpu*'
prefix="$PWD/.cache/runtimes/llama.cpp"

if [ -x "$prefix/bin/llama-server" ] && grep -qsxF "$pin" "$prefix/installed"; then
    exit 0
fi
if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on PATH. Install it, or install llama-server another way and" \
        "set LLAMA_SERVER to its path." >&2
    exit 3
fi
rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$pin"
echo "$pin" >"$prefix/installed"
