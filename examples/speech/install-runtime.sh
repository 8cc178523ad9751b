#!/bin/sh
# Installs the pinned Piper into .cache/runtimes/piper, below the current folder.
# Piper is under the GPL, so it has an environment of its own and runs as a separate program.
set -eu
pin='piper-tts==1.8.0'
prefix="$PWD/.cache/runtimes/piper"

if grep -qsxF "$pin" "$prefix/installed" && "$prefix/bin/piper" --help >/dev/null 2>&1; then
    exit 0
fi
rm -rf "$prefix"
python3 -m venv "$prefix"
"$prefix/bin/python" -m pip install --quiet "$pin"
echo "$pin" >"$prefix/installed"
