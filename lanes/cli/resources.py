"""`lanes resources`: declare, fetch, bundle, share and verify test resources."""

from __future__ import annotations

import argparse
import errno
import os
import platform
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanes.cli import record
from lanes.config import Project, find_project
from lanes.errors import Exit, PreconditionError, UsageError
from lanes.resources.manifest import Entry, FileEntry, HttpEntry, ImageEntry
from lanes.resources.sets import NO_BUNDLE, ResourceSet, find_set, require_online

if TYPE_CHECKING:
    from lanes.resources.transfers import Transfers

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)

    def command(
        name: str, function: Callable[[Project, argparse.Namespace], None], summary: str
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(function=function)
        own.add_argument("--set", help="default: TEST_RESOURCE_SET, else the configured set")
        return own

    add = command("add", _add, "download a URL or a pinned image, and declare it")
    add.add_argument("url", metavar="URL", help="an HTTP(S) URL, or IMAGE@sha256:DIGEST")
    add.add_argument("--destination", default="", help="declare a file, placed at this path")
    add.add_argument("--environment", default="", help="declare a file, named by this variable")
    add.add_argument("--mirror", action="append", default=[], help="another HTTPS source")
    add.add_argument("--header", action="append", default=[], help="'Name: value', or {env:NAME}")
    add.add_argument("--method", help="of an HTTP entry; default: GET, or POST with --body")
    add.add_argument("--body", help="the request body of an HTTP entry")
    add.add_argument("--status", type=int, help="the error status that an HTTP entry should have")
    add.add_argument("--platform", help="of an image; default: Linux on this processor")
    add.add_argument("--replace", action="store_true", help="approve a changed digest")
    summary = "run a lane online, and declare what its tests ask for"
    record.add_arguments(
        commands.add_parser("record", help=summary, description=summary, allow_abbrev=False)
    )
    update = command("update", _update, "fetch what the set declares; write its bundle and lock")
    command("prepare", _prepare, "restore, verify and place the set, without the network")
    push = command("push", _share, "upload the set's bundle to an OCI registry")
    pull = command("pull", _share, "download the bundle that the lock names")
    prune = command("prune", _prune, "remove from the cache what no manifest of any set names")
    prune.add_argument("--dry-run", action="store_true", help="only list it")
    for own in (add, update):
        own.add_argument("--no-bundle", action="store_true", help="keep the set in the store only")
    for own in (push, pull):
        own.add_argument("--registry", help="HOST/PATH; default: tool.lanes.registry")
    for own in (add, update, push, pull):
        own.add_argument("--timeout", type=seconds, default=30, help="seconds of silence (30)")


def seconds(text: str) -> float:
    if not 0 < float(text) <= 1e6:
        raise ValueError(text)
    return float(text)


def main(arguments: argparse.Namespace) -> int:
    if arguments.verb == "record":
        return record.main(arguments)
    project = find_project()
    try:
        arguments.function(project, arguments)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise PreconditionError(
            f"{error.filename or project.path / '.cache/test-resources'}: {error.strerror}. Free"
            " some space, as `lanes resources prune` does, and run this again."
        ) from None
    return Exit.PASSED


def _add(project: Project, arguments: argparse.Namespace) -> None:
    from lanes.resources.update import add

    require_online("add")
    resources = _chosen_set(project, arguments, create=True)
    entry = add(
        resources,
        _transfers(arguments),
        _entry(resources, arguments),
        replace=arguments.replace,
        bundle=not (arguments.no_bundle or resources.is_unbundled),
    )
    print(f"Declared {entry.name} as sha256:{entry.sha256} in {resources.manifest_path}")
    if isinstance(entry, HttpEntry) and entry.status in (301, 302, 303, 307, 308):
        print("It is a redirect. Add the next hop too, or follow it with --destination.")
    _print_pin(resources)


def _entry(resources: ResourceSet, arguments: argparse.Namespace) -> Entry:
    from lanes.resources.credentials import typed_secrets

    url = arguments.url.strip()
    if typed_secrets(url):
        raise UsageError(
            "a secret in the URL's query would be written to the manifest. Put it in a variable,"
            " and write {env:VARIABLE} in its place."
        )
    given = {name for name, value in vars(arguments).items() if value not in (None, "", [])}

    def refuse(kind: str, *options: str) -> None:
        if wrong := sorted(given.intersection(options)):
            raise UsageError(f"--{wrong[0]} does not apply to {kind}. Leave it out.")

    known = [old for old in resources.manifest.images if old.reference == url]
    if "://" not in url:
        refuse("an image", "destination", "mirror", "header", "method", "body", "status")
        here = f"linux/{_ARCHITECTURES.get(platform.machine(), platform.machine())}"
        return ImageEntry(
            reference=url,
            sha256="",
            platform=arguments.platform or (known[0].platform if known else here),
            environment=arguments.environment,
        )
    headers, mirrors = dict(map(_header, arguments.header)), tuple(arguments.mirror)
    files = [old for old in resources.manifest.files if old.url == url]
    if given & {"destination", "environment"} or (files and not arguments.method):
        refuse("a file", "method", "body", "status", "platform")
        return FileEntry(
            url=url,
            sha256="",
            destination=arguments.destination,
            environment=arguments.environment,
            request_headers=headers or (files[0].request_headers if files else {}),
            mirrors=mirrors,
        )
    refuse("an HTTP entry", "platform")
    return HttpEntry(
        method=(arguments.method or ("GET" if arguments.body is None else "POST")).upper(),
        url=url,
        sha256="",
        status=arguments.status,
        request_headers=headers,
        request_body=arguments.body,
        mirrors=mirrors,
    )


def _header(text: str) -> tuple[str, str]:
    from lanes.resources.credentials import is_secret_header

    name, colon, value = (part.strip() for part in text.partition(":"))
    if not colon:
        raise UsageError("a --header has no colon. Write it as 'Name: value'.")
    if is_secret_header(name) and "{env:" not in value:
        raise UsageError(
            f"the value of {name} would be written to the manifest. Put it in a variable, and"
            f" pass --header '{name}: {{env:VARIABLE}}'."
        )
    return name, value


def _update(project: Project, arguments: argparse.Namespace) -> None:
    from lanes.resources.update import update

    require_online("update")
    resources = _chosen_set(project, arguments)
    if resources.manifest_path.exists():
        update(resources, _transfers(arguments), bundle=not arguments.no_bundle)
        _print_pin(resources)
    else:
        print(f"Nothing is declared: there is no {resources.manifest_path}")


def _prepare(project: Project, arguments: argparse.Namespace) -> None:
    from lanes.resources.prepare import prepared

    resources = _chosen_set(project, arguments)
    with prepared(resources, rehash=True) as ready:
        print(f"Set {resources.name!r} is ready: {_contents(resources)}")
        for name, value in ready.environment.items():
            print(f"{name}={value}")


def _share(project: Project, arguments: argparse.Namespace) -> None:
    from lanes.resources import sharing
    from lanes.resources.registry import Repository

    if not (name := arguments.registry or project.settings.registry):
        raise project.error("tool.lanes.registry", "not set. Set it, or pass --registry.")
    resources, transfers = _chosen_set(project, arguments), _transfers(arguments)
    move = sharing.push if arguments.verb == "push" else sharing.pull
    print(transfers.one(lambda: move(resources, Repository(transfers, name))))


def _prune(project: Project, arguments: argparse.Namespace) -> None:
    from lanes.resources.prune import prune

    removed = prune(project, dry_run=arguments.dry_run)
    for path, _ in removed:
        print(path.relative_to(project.path))
    size = sum(size for _, size in removed) / 1e6
    print(f"{'Would remove' if arguments.dry_run else 'Removed'}: {len(removed)} ({size:,.1f} MB)")


def _chosen_set(
    project: Project, arguments: argparse.Namespace, *, create: bool = False
) -> ResourceSet:
    name = arguments.set or os.environ.get("TEST_RESOURCE_SET") or project.settings.resources
    return find_set(project, name, create=create)


def _transfers(arguments: argparse.Namespace) -> Transfers:
    from lanes.resources.transfers import Transfers

    return Transfers(arguments.timeout)


def _print_pin(resources: ResourceSet) -> None:
    pin = resources.pin()
    bundle = "no bundle" if pin == NO_BUNDLE else f"{resources.bundle_path} is sha256:{pin}"
    print(f"Set {resources.name!r} holds {_contents(resources)}; {bundle}")


def _contents(resources: ResourceSet) -> str:
    manifest = resources.manifest
    counts = {"response": manifest.http, "file": manifest.files, "image": manifest.images}
    return ", ".join(f"{len(all)} {kind}{'s' * (len(all) != 1)}" for kind, all in counts.items())
