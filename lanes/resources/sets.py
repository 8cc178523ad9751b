"""A project's resource sets: where each one's files are, and reading and writing them."""

from __future__ import annotations

import json
import os
import re
import sys
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from lanes import schema
from lanes.config import Project
from lanes.errors import UsageError, suggest
from lanes.files import write_atomically
from lanes.resources import DEFAULT_SET, MANIFESTS
from lanes.resources.manifest import Manifest
from lanes.resources.store import Store
from lanes.resources.validation import manifest_from

ONLINE_VARIABLE = "LANES_TEST_RESOURCES_ONLINE"
NO_BUNDLE = "embedded"
MAX_JSON_BYTES = 64 << 20


class Lock(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    bundles: dict[str, Annotated[str, msgspec.Meta(pattern=r"^(embedded|sha256:[0-9a-fA-F]{64})$")]]


class ResourceSet:
    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.name = name
        self.store = Store(project.path)
        self.manifest_path = project.path / MANIFESTS / f"{name}.json"
        self.lock_path = self.manifest_path.parent / "lock.json"
        self.bundle_path = self.store.path / "bundles" / f"{name}.tar.zst"

    @cached_property
    def manifest(self) -> Manifest:
        """Empty for a set that is being created."""
        if not os.path.lexists(self.manifest_path):
            return Manifest(version=1, target=self.name)
        return self.checked(_read_json(self.manifest_path), source=str(self.manifest_path))

    def checked(self, data: Any, *, source: str) -> Manifest:
        return manifest_from(data, source=source, set_name=self.name)

    def forget_manifest(self) -> None:
        """Read it again when it is next used, since another process may have changed it."""
        vars(self).pop("manifest", None)

    def write_manifest(self, manifest: Manifest) -> None:
        _write_json(self.manifest_path, manifest)
        self.manifest = manifest

    def pin(self) -> str:
        """The bundle's digest according to the lock, or NO_BUNDLE."""
        pin = self._lock().bundles.get(self.name, NO_BUNDLE)
        return pin.strip().lower().removeprefix("sha256:")

    @property
    def is_unbundled(self) -> bool:
        """Whether the lock says so. A set that it does not name yet gets a bundle."""
        return self._lock().bundles.get(self.name) == NO_BUNDLE

    def write_pin(self, pin: str) -> None:
        bundles = self._lock().bundles
        value = pin if pin == NO_BUNDLE else f"sha256:{pin}"
        if bundles.get(self.name) != value:
            bundles[self.name] = value
            _write_json(self.lock_path, Lock(1, dict(sorted(bundles.items()))))

    def command(self, verb: str) -> str:
        online = f"{ONLINE_VARIABLE}=1 " if verb in ("update", "add", "record") else ""
        flag = " --no-bundle" if verb == "update" and self.is_unbundled else ""
        return f"`{online}lanes resources {verb} --set {self.name}{flag}`"

    @property
    def approval(self) -> str:
        return f"{self.command('add')[:-1]} --replace URL`"

    def _lock(self) -> Lock:
        if not self.lock_path.exists():
            return Lock(1, {})
        return schema.convert(_read_json(self.lock_path), Lock, source=str(self.lock_path))


def find_set(project: Project, name: str | None, *, create: bool = False) -> ResourceSet:
    """The set for this platform. Only the default set, or one to `create`, may lack a manifest."""
    name = name or DEFAULT_SET
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name) or name.lower() == "lock":
        raise UsageError(
            f"{name!r} cannot name a resource set. Use up to 64 letters, digits, '_', '.' and"
            " '-', starting with a letter or digit, and not 'lock'."
        )
    known = set_names(project)
    if f"{name}-{sys.platform}" in known:
        return ResourceSet(project, f"{name}-{sys.platform}")
    if name not in known and name != DEFAULT_SET and not create:
        raise UsageError(
            f"unknown resource set {name!r}: there is no {MANIFESTS}/{name}.json."
            f" {suggest(name, known)}"
        )
    return ResourceSet(project, name)


def set_names(project: Project) -> list[str]:
    paths = (project.path / MANIFESTS).glob("*.json")
    return sorted(path.stem for path in paths if path.stem != "lock" and path.name[0] != ".")


def require_online(verb: str) -> None:
    if os.environ.get(ONLINE_VARIABLE) != "1":
        raise UsageError(
            f"`lanes resources {verb}` fetches from the network. Set {ONLINE_VARIABLE}=1 to"
            " allow that."
        )


def _read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise UsageError(f"{path}: an object has the key {key!r} twice. Keep one.")
            table[key] = value
        return table

    if path.stat().st_size > MAX_JSON_BYTES:
        raise UsageError(f"{path}: larger than {MAX_JSON_BYTES >> 20} MiB. Split the set.")
    try:
        data = json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
        msgspec.json.encode(data)  # refuses half a surrogate pair, which json lets through
        return data
    except UnicodeError:
        raise UsageError(f"{path}: not UTF-8. Save the file as UTF-8.") from None
    except ValueError as error:
        raise UsageError(f"{path}: invalid JSON: {error}. Correct that line.") from None
    except RecursionError:
        raise UsageError(f"{path}: values are nested too deeply. Flatten them.") from None


def _write_json(path: Path, value: msgspec.Struct) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")
