"""Moving a set's bundle to and from an OCI registry, checked against the lock."""

from __future__ import annotations

import contextlib
import os

import msgspec

from lanes.errors import PreconditionError
from lanes.resources.bundle import BadBundle, install_bundle, open_bundle
from lanes.resources.registry import OCI_MANIFEST, NotInRegistry, Repository
from lanes.resources.sets import NO_BUNDLE, ResourceSet

ARTIFACT_TYPE = "application/vnd.lanes.test-resources.v1"


def push(resources: ResourceSet, repository: Repository) -> str:
    """Return what happened."""
    with resources.store.locked():
        if (pin := resources.pin()) == NO_BUNDLE:
            return _without_bundle(resources)
        try:
            open_bundle(resources, pin).close()
        except BadBundle as error:
            raise BadBundle(f"{error} Run {resources.command('update')}.") from None

        def upload(path: str, digest: str, media_type: str) -> dict[str, object]:
            repository.put_blob(f"sha256:{digest}", path)
            size = os.path.getsize(path)
            return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": size}

        layer = upload(str(resources.bundle_path), pin, f"{ARTIFACT_TYPE}.tar+zstd")
        layer["annotations"] = {"org.opencontainers.image.title": resources.bundle_path.name}
        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "artifactType": ARTIFACT_TYPE,
            "config": upload(*resources.store.spool([b"{}"]), "application/vnd.oci.empty.v1+json"),
            "layers": [layer],
        }
        # The first tag never moves, so the registry keeps the bundles of older commits.
        for tag in (f"{resources.name}-{pin[:32]}", resources.name):
            repository.put_manifest(tag, msgspec.json.encode(manifest))
    return f"Pushed sha256:{pin} to {repository.name}:{resources.name}"


def pull(resources: ResourceSet, repository: Repository) -> str:
    """Return what happened."""
    with resources.store.locked():
        if (pin := resources.pin()) == NO_BUNDLE:
            return _without_bundle(resources)
        with contextlib.suppress(BadBundle), open_bundle(resources, pin):
            return f"{resources.bundle_path} already matches the lock"
        try:
            install_bundle(resources, repository.blob(f"sha256:{pin}"))
        except NotInRegistry:
            raise PreconditionError(
                f"{repository.name} does not have sha256:{pin}, the bundle that lock.json names"
                f" for {resources.name!r}. Run {resources.command('push')} where that bundle is,"
                f" or {resources.command('update')}."
            ) from None
    return f"Pulled sha256:{pin} to {resources.bundle_path}"


def _without_bundle(resources: ResourceSet) -> str:
    if resources.manifest.entries:
        raise PreconditionError(
            f"{resources.lock_path} names no bundle for {resources.name!r}."
            f" Run {resources.command('update').replace(' --no-bundle', '')}."
        )
    return f"Set {resources.name!r} is empty and has no bundle"
