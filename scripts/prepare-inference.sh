#!/bin/sh
# Gets the runtimes and models of the long_tests lane into .cache/. It is safe to run again.
# A runtime comes from NAME_URL, checked against NAME_SHA256, or else from its pinned version.
set -eu
cd "$(dirname "$0")/.."

if [ -n "${PIPER_URL:-}" ]; then
    sh scripts/install-from-url.sh "$PIPER_URL" "${PIPER_SHA256:-}" .cache/runtimes/piper piper
else
    sh examples/speech/install-runtime.sh
fi

if [ -n "${LLAMA_SERVER_URL:-}" ]; then
    sh scripts/install-from-url.sh "$LLAMA_SERVER_URL" "${LLAMA_SERVER_SHA256:-}" \
        .cache/runtimes/llama.cpp llama-server
else
    sh examples/decisions/install-runtime.sh
fi

LANES_TEST_RESOURCES_ONLINE=1 "${PYTHON:-.venv/bin/python}" -m lanes resources update \
    --set inference --no-bundle
