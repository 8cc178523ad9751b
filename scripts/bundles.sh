#!/bin/sh
# Usage: bundles.sh record SET | verify SET | publish SET REGISTRY
# The steps by which a bundle passes from the origin to a sealed job, or to a registry.
set -eu
cd "$(dirname "$0")/.."
cache=.cache/test-resources

lanes() {
    "${PYTHON:-.venv/bin/python}" -m lanes "$@"
}

case ${1:-} in
record)
    LANES_TEST_RESOURCES_ONLINE=1 lanes resources update --set "$2"
    if ! git diff --exit-code -- test-resources; then
        echo "The bundle is not the one that the lock pins. Commit the change above." >&2
        exit 3
    fi
    ;;
verify)
    # With the recording cache gone, only the bundle can pass this.
    find "$cache" -mindepth 1 -maxdepth 1 ! -name bundles -exec rm -rf {} +
    lanes resources prepare --set "$2"
    ;;
publish)
    # Registries take lower-case names only, and a repository's name may have capitals.
    lanes resources push --set "$2" --registry "$(echo "$3" | tr '[:upper:]' '[:lower:]')"
    ;;
*)
    sed -n 's/^# Usage/Usage/p' "scripts/$(basename "$0")" >&2
    exit 2
    ;;
esac
