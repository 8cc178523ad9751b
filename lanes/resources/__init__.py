"""Pinned resources: manifests, the verified store, bundles and registries."""
