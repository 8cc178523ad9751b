"""Set-up commands: each derives one file or folder, and reruns only when its inputs change."""

from __future__ import annotations

import fcntl
import glob
import hashlib
import json
import os
import sys
from pathlib import Path

from lanes.context import Run
from lanes.errors import UsageError
from lanes.services.evidence import STAMP_SUFFIX, Witness, named_file
from lanes.services.logs import Log, describe_exit
from lanes.services.placeholders import Placeholders
from lanes.services.runtimes import find_command, start_logged


def derive(run: Run, name: str, witness: Witness) -> None:
    setup, fill = run.project.settings.setup[name], Placeholders(run, f"setup.{name}")
    if setup.env and (own := run.environment.get(setup.env)):
        output = Path(os.path.expanduser(own))
        if not output.is_absolute():
            raise UsageError(f"{setup.env}: {own!r} is not an absolute path. Give the whole path.")
        if not output.exists():
            raise fill.missing(
                f"{setup.env} names {output}, which does not exist", "Correct it or unset it."
            )
    else:
        output = Path(os.path.normpath(fill.path(setup.output)))
        fill.values["output"] = str(output)
        _bring_up_to_date(run, name, fill, output, witness)
    if setup.env:
        run.environment[setup.env] = str(output)
    witness.record(name, output)


def _bring_up_to_date(
    run: Run, name: str, fill: Placeholders, output: Path, witness: Witness
) -> None:
    setup = run.project.settings.setup[name]
    command = find_command(fill, setup.command, run.environment, run.project.path)
    inputs = _describe_inputs(fill, command, setup.inputs, output, witness)

    def fingerprint() -> bytes:
        facts = json.dumps([inputs, _describe(witness, output)])
        return f"1 {hashlib.sha256(facts.encode()).hexdigest()}\n".encode()

    # Beside the output, so that it is cached with it and locks out every run that shares it.
    stamp_path = output.parent / f".{output.name}{STAMP_SUFFIX}"

    def is_current() -> bool:
        return stamp_path.exists() and stamp_path.read_bytes() == fingerprint()

    if is_current():  # even in a read-only cache
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    with stamp_path.open("ab") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        if is_current():  # another run has just made it
            return
        stamp.truncate(0)
        print(f"lanes: running the set-up command {name!r}", file=sys.stderr)
        with Log(run.report_dir / "setup" / f"{name}.log") as log:
            with start_logged(fill, command, run.environment, run.project.path, log.fd) as tree:
                status = tree.wait(setup.timeout)
            if status is None:
                raise log.failure(
                    f"setup {name!r} did not finish in {setup.timeout:g} s. Raise its timeout."
                )
            if status:
                remedy = f"\nTo get what it needs: {setup.remedy}\n" if setup.remedy else ""
                raise log.failure(f"setup {name!r} {describe_exit(status)}.{remedy}")
            if not output.exists():
                raise log.failure(f"setup {name!r} did not write {output}. Pass it {{output}}.")
        stamp.write(fingerprint())


def _describe_inputs(
    fill: Placeholders, command: list[str], inputs: tuple[str, ...], output: Path, witness: Witness
) -> list[object]:
    """Files count by content, so neither a new checkout nor another run's folder is a change."""
    project = fill.run.project.path
    facts: list[object] = []
    for word in command:
        file = named_file(word, project)
        if file and not file.is_relative_to(output):
            facts.append([word.partition("=")[0] * word.startswith("-"), witness.digest(file)])
        else:
            facts.append(word.replace(str(fill.run.scratch), "").replace(str(project), ""))
    for template in inputs:
        pattern = fill.text(template)
        names = glob.glob(pattern, root_dir=project, recursive=True)
        if (project / pattern).exists():  # a real name may hold [ or *
            names = [pattern]
        if not names:
            raise fill.missing(f"its input {pattern} does not exist", "Provide it or correct it.")
        for name in sorted(names):
            if not (project / name).is_relative_to(output):
                label = template if name == pattern else name
                facts.append([label, _describe(witness, project / name, skip=output)])
    return facts


def _describe(witness: Witness, path: Path, skip: Path | None = None) -> object:
    return path.exists() and [
        (str(file.relative_to(path)), witness.digest(file))
        for file in witness.files(path)
        if not (skip and file.is_relative_to(skip))
    ]
