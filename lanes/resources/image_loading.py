"""Loading a set's images from the store into the container engine."""

from __future__ import annotations

import json
import tarfile
from typing import Any

from lanes.engine.containers.api import IMAGES_VARIABLE, ContainerError, Engine
from lanes.errors import PreconditionError
from lanes.resources.sets import ResourceSet


def load_images(resources: ResourceSet) -> dict[str, str]:
    """Return the variables that map each declared reference to its image in the engine."""
    ids, environment = {}, {}
    for image in resources.manifest.images:
        try:
            ids[image.reference] = _loaded(Engine(), resources.store.blob(image.sha256))
        except ContainerError as error:
            raise PreconditionError(f"{image.reference} cannot be loaded: {error}") from None
        except (tarfile.TarError, LookupError, TypeError, ValueError):
            raise PreconditionError(
                f"{image.reference}: sha256:{image.sha256} is not an archive that Lanes packed."
                f" Run {resources.approval}, with the reference as URL."
            ) from None
        if image.environment:
            environment[image.environment] = ids[image.reference]
    return environment | {IMAGES_VARIABLE: json.dumps(ids)}


def _loaded(engine: Engine, path: str) -> str:
    """The id of the archive's image, which is loaded only if the engine lacks it."""
    with tarfile.open(path) as packed:
        listing = _json_member(packed, "manifest.json")[0]
        layers = _json_member(packed, listing["Config"])["rootfs"]["diff_ids"]

    def present() -> str | None:
        image = engine.find(f"/images/{listing['RepoTags'][0]}/json")
        return image["Id"] if image and image["RootFS"].get("Layers", []) == layers else None

    if not (image_id := present()):
        with open(path, "rb") as file:
            answer = engine.send("POST", "/images/load?quiet=1", file, "application/x-tar")
        if not (image_id := present()):
            raise ContainerError(f"the engine said {answer.decode(errors='replace').strip()}")
    return image_id


def _json_member(packed: tarfile.TarFile, name: str) -> Any:
    file = packed.extractfile(name)
    return json.load(file) if file else None
