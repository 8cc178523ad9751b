"""Packing a pinned image for `docker load`.

The archive is made from the registry's own blobs, not by `docker save`, so its bytes do not
depend on an engine, its version or the time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

import msgspec

from lanes.errors import PreconditionError
from lanes.resources import archive
from lanes.resources.credentials import Credentials
from lanes.resources.download import Mismatch, Outcome, try_sources
from lanes.resources.index import Recorded
from lanes.resources.manifest import ImageEntry
from lanes.resources.registry import Repository, image_repository
from lanes.resources.store import Store
from lanes.resources.transfers import Transfers

DEFAULT_PLATFORM = "linux/amd64"


class _Platform(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.os, self.architecture, self.variant)))


class _Descriptor(msgspec.Struct):
    digest: Annotated[str, msgspec.Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
    size: Annotated[int, msgspec.Meta(ge=0)]
    platform: _Platform = _Platform()

    @property
    def member(self) -> str:
        return "blobs/" + self.digest.replace(":", "/")


class _Manifest(msgspec.Struct):
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []
    manifests: list[_Descriptor] = []


def download_image(transfers: Transfers, store: Store, entry: ImageEntry) -> Outcome:
    repository = image_repository(transfers, entry.reference)

    def attempt(_: str) -> Recorded:
        path, digest = store.spool(_packed(repository, entry))
        if entry.sha256 not in ("", digest):
            raise Mismatch(digest)
        store.adopt(path, digest)
        return Recorded(200, (), digest)

    return try_sources(transfers, [entry.reference], attempt, Credentials())


def _packed(repository: Repository, entry: ImageEntry) -> Iterator[bytes]:
    image = _read_manifest(repository, entry.reference.partition("@")[2])
    if image.manifests:
        wanted = entry.platform or DEFAULT_PLATFORM
        fitting = [one for one in image.manifests if f"{one.platform}/".startswith(f"{wanted}/")]
        if not fitting:
            offered = ", ".join(str(one.platform) for one in image.manifests)
            raise PreconditionError(
                f"it has no image for {wanted}. Set platform to one of: {offered}"
            )
        image = _read_manifest(repository, fitting[0].digest)
    if not image.config:
        raise PreconditionError("it is not a container image")
    # No registry can be at a name under .invalid, so nothing can ever be pulled in its place.
    tag = f"lanes.invalid/image:{image.config.digest.removeprefix('sha256:')}"
    layers = [layer.member for layer in image.layers]
    listing = msgspec.json.encode(
        [{"Config": image.config.member, "RepoTags": [tag], "Layers": layers}]
    )
    yield from archive.member("manifest.json", len(listing), [listing])
    for blob in {blob.digest: blob for blob in (image.config, *image.layers)}.values():
        yield from archive.member(blob.member, blob.size, repository.blob(blob.digest, blob.size))
    yield archive.END


def _read_manifest(repository: Repository, digest: str) -> _Manifest:
    try:
        return msgspec.json.decode(repository.manifest(digest), type=_Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise PreconditionError(f"{digest} is not an image manifest: {error}") from None
