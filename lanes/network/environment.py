"""Pointing the tests' processes at the guard and the proxy, in place of an outer run's."""

from __future__ import annotations

import os
from pathlib import Path

from lanes.context import prepend_python_path
from lanes.engine.network import journal
from lanes.network.plan import Plan

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def add_guard(environment: dict[str, str], folder: Path, plan: Plan, *, sealed: bool) -> None:
    package = Path(journal.__file__).resolve().parent
    (folder / "_lanes_network").symlink_to(package)
    (folder / "sitecustomize.py").symlink_to(package / "startup.py")
    policy: list[list[object]] = [
        ["sealed" if sealed else "proxy", "recording" if plan.recording else "replaying"],
        [*plan.own_names],
        [host for host, _ in (plan.allowed | plan.origins if sealed else plan.allowed)],
        [*plan.allowed],
        [*plan.replay_ports()] if sealed else [],
    ]
    lines = "\n".join(" ".join(map(str, words)) for words in policy)
    (folder / journal.POLICY).write_bytes(lines.encode())

    outer = environment.get(journal.FOLDER_VARIABLE)
    entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    environment["PYTHONPATH"] = os.pathsep.join(entry for entry in entries if entry != outer)
    prepend_python_path(environment, folder)
    environment[journal.FOLDER_VARIABLE] = str(folder)
    environment.pop(journal.WORKER_VARIABLE, None)


def remove_proxies(environment: dict[str, str]) -> None:
    """The user's own proxy is out of reach."""
    for name in list(environment):
        if name.lower() in _PROXY_VARIABLES:
            del environment[name]


def add_proxy(environment: dict[str, str], address: str, direct: list[str]) -> None:
    url = f"http://{address}"
    values = {"http_proxy": url, "https_proxy": url}
    if direct:
        values["no_proxy"] = ",".join(dict.fromkeys(direct))
    for name, value in values.items():
        environment[name] = environment[name.upper()] = value
    environment["NODE_USE_ENV_PROXY"] = "1"
