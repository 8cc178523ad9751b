"""Pinned resources: manifests, the verified store, bundles and registries."""

MANIFESTS = "test-resources/manifests"
DEFAULT_SET = "default"
