"""What holds for a whole run, and is known before it. Passes count only under the same."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from lanes.context import Run
from lanes.discovery import collectable_files
from lanes.engine.impact import facts
from lanes.engine.impact.facts import digest_of, is_by_product
from lanes.impact.world import World
from lanes.plan import Options, Stage
from lanes.pytest_settings import read_pytest_settings
from lanes.resources import MANIFESTS
from lanes.resources.step import prepared_set
from lanes.verdict import is_narrowed

RESOURCES = os.path.dirname(MANIFESTS)
CONFIGURATION = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
)
# The interpreter, pytest and C libraries read these before, or without, the tracer.
_EARLY_VARIABLES = re.compile(
    r"(PYTHON|PYTEST_|LC_|LD_|DYLD_|OMP_|MKL_|OPENBLAS_|OPENSSL_|CUDA_).*|LANG(UAGE)?|TZ|TMPDIR|CI"
)
_ONLY_CHOOSES_OR_SHOWS = re.compile(
    r"-[qvxl]+|-r\w+|-k.+|--(quiet|verbose|exitfirst|no-header|lf|last-failed|ff|failed-first)"
    r"|--(deselect|maxfail|tb|durations|color)=.*",
    re.DOTALL,
)
_WITH_SUCH_A_VALUE = ("-k", "-r", "--deselect", "--maxfail", "--tb", "--durations", "--color")
_CHOOSES_BY_HISTORY = ("--lf", "--last-failed", "--sw", "--stepwise", "--testmon")


class Circumstances:
    def __init__(self, run: Run, stage: Stage, options: Options, world: World) -> None:
        self._run, self._world = run, world
        self.words = [*run.lane.settings.args, *options.pytest_arguments]
        settings = read_pytest_settings(run.project)
        self.words += [*settings.addopts, *run.environment.get("PYTEST_ADDOPTS", "").split()]
        starts = [*(stage.paths or settings.testpaths), *self._named_paths()]
        starts += [run.project.settings.root] * run.project.has_root
        starts += ["."] * ("--pyargs" in self.words or "testpaths" in str(self.words))
        files = sorted(collectable_files(run.project, settings, starts))
        is_filtered = is_narrowed(run, options) or any(w[:1] == "@" for w in self.words)
        self.view = digest_of(options.pytest_arguments) if is_filtered else ""
        """Names the filter, if there is one. It decides which tests a file has."""
        if any(word.startswith(_CHOOSES_BY_HISTORY) for word in self.words):
            self.view = os.urandom(8).hex()
        self.layout = digest_of((self.view, [file for file in files if not is_by_product(file)]))
        """Changes when pytest could find a new test file."""

        folders = {""}
        for folder in {file.rpartition("/")[0] for file in files}:
            while folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
        conftests = [os.path.join(folder, "conftest.py") for folder in sorted(folders)]
        configuration = [*CONFIGURATION, *(f for f in files if f.endswith(CONFIGURATION))]
        configuration += [word[1:] for word in self.words if word.startswith("@")]
        python = os.stat(run.python) if os.path.exists(run.python) else None
        ready = prepared_set(run)
        self.key = digest_of(
            (
                (run.python, python and (python.st_size, python.st_mtime_ns)),
                (str(run.project.path), run.project.pyproject, stage, options.workers),
                list(self._significant(options.pytest_arguments)),
                [(name, world.value(facts.FILE, name)) for name in sorted(set(configuration))],
                [name for name in conftests if os.path.exists(world.path(name))],
                sorted(v for v in world.variables.items() if _EARLY_VARIABLES.fullmatch(v[0])),
                (run.report.network, run.opted_in, run.resource_set),
                world.value(facts.TREE, RESOURCES),
                ready and (ready.responses, ready.files, sorted(ready.environment)),
                sorted((evidence.name, evidence.sha256) for evidence in run.report.evidence),
            )
        )

    def _named_paths(self) -> Iterator[str]:
        for previous, word in zip(["", *self.words], self.words, strict=False):
            if self._is_path(word):
                path = os.path.relpath(
                    self._world.path(word.partition("::")[0]), self._world.path("")
                )
                if not (path.startswith("..") and previous.startswith("--")):  # as for --basetemp
                    yield path

    def _is_path(self, word: str) -> bool:
        path = word.partition("::")[0]
        return bool(path) and not word.startswith("-") and os.path.exists(self._world.path(path))

    def _significant(self, arguments: Sequence[str]) -> Iterator[str]:
        """A test that passed alone, or with other reporting, has still passed."""
        previous = ""
        for word in arguments:
            is_neutral = word in _WITH_SUCH_A_VALUE or _ONLY_CHOOSES_OR_SHOWS.fullmatch(word)
            is_value = previous.startswith("-") and "=" not in previous
            if previous in _WITH_SUCH_A_VALUE:
                previous = ""
            elif is_neutral:
                previous = word if word in _WITH_SUCH_A_VALUE else ""
            else:
                if is_value or not self._is_path(word):
                    yield word
                previous = word
