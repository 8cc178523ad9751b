"""Each command through each interface, on a small project, a usual one and one ten times that."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from statistics import median

from benchmarks.contenders import install_tools
from benchmarks.measuring import measure, print_table, trivial_suite, write_files
from benchmarks.suites import CACHE

IN_NOX = "--python .nox/functional"
COMMANDS = (
    *("python -c pass", "lanes --help", "lanes list", f"lanes list --tests {IN_NOX}", "lanes init"),
    *(
        "lanes doctor",
        "lanes exec -- true",
        "lanes lint",
        "nox -s lint",
        "tox -e lint",
        "make lint",
    ),
    *("nox -l", "tox list", f"lanes run {IN_NOX}", "nox -s functional", "tox -e functional"),
    *("make test-functional", f"lanes run --changed {IN_NOX}"),
    *(f"lanes run --shard {n}/2 --report-dir .lanes/{n} {IN_NOX}" for n in (1, 2)),
    "lanes merge .lanes/1 .lanes/2 --report-dir .lanes/all",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the small project")
    sizes = (2,) if parser.parse_args().quick else (2, 200, 2000)
    tools = install_tools(sys.executable, "commands")
    variables = {"PATH": f"{tools}:{os.environ['PATH']}"}
    seconds: dict[str, list[float]] = {command: [] for command in COMMANDS}
    for size in sizes:
        folder = CACHE / "generated" / f"{size}-files"
        shutil.rmtree(folder, ignore_errors=True)
        write_files(folder, {"pyproject.toml": "", **trivial_suite(size, 5)})
        for command in ("lanes init", "nox -s functional --install-only"):
            measure(command.split(), folder, env=variables)
        samples: dict[str, list[float]] = {command: [] for command in COMMANDS}
        for _ in range(4 if size > 200 else 8):
            for command in COMMANDS:
                sample = measure(command.split(), folder, env=variables)
                if sample.status:
                    sys.exit(f"{command} failed:\n{sample.output}")
                samples[command].append(sample.wall)
        for command, walls in samples.items():
            seconds[command].append(median(walls[1:]))  # the first fills the caches

    def row(name: str, values: list[float]) -> list[str]:
        return [name, *(f"{value * 1000:,.0f}" for value in values)]

    rows = [
        row(f"`{c.partition(' --report')[0].removesuffix(f' {IN_NOX}')}`", s)
        for c, s in seconds.items()
    ]
    rows.append(
        row("Limit for `--help` and `list`", [5 * s + 0.1 for s in seconds["python -c pass"]])
    )
    parts = zip(
        *(seconds[c] for c in ("nox -s functional", "nox -l", f"lanes run {IN_NOX}")), strict=True
    )
    rows.append(
        row(
            "nox session, less `nox -l` and the lane (limit: 100)", [a - b - c for a, b, c in parts]
        )
    )
    print_table(["Milliseconds", *(f"{size:,} files" for size in sizes)], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
