"""Letting the `docker` command take a declared reference, whose digest `docker load` dropped."""

from __future__ import annotations

import json
import os
import shlex
import shutil

from lanes.context import Run
from lanes.engine.containers.api import IMAGES_VARIABLE

_SCRIPT = """#!/bin/sh
declared=
for word do
  shift
  case $word in
{cases}
  esac
  set -- "$@" "$word"
done
case $declared:$1:$2 in yes:pull:* | yes:image:pull) exit 0 ;; esac
exec {docker} "$@"
"""


def wrap_docker_command(run: Run) -> None:
    """Put first on PATH a `docker` that passes on the loaded image's id, so nothing is pulled."""
    path = run.environment.get("PATH", os.defpath)
    if not (docker := shutil.which("docker", path=path)):
        return
    cases = "\n".join(
        f"    {shlex.quote(reference)}) word={shlex.quote(image_id)} declared=yes ;;"
        for reference, image_id in json.loads(run.environment[IMAGES_VARIABLE]).items()
    )
    script = run.scratch / "bin" / "docker"
    script.parent.mkdir(exist_ok=True)
    text = _SCRIPT.format(cases=cases, docker=shlex.quote(os.path.abspath(docker)))
    script.write_bytes(os.fsencode(text))
    script.chmod(0o755)
    run.environment["PATH"] = f"{script.parent}{os.pathsep}{path}"
