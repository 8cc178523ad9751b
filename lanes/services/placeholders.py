"""Filling in {port}, {env:NAME} and the like. All other braces stay as they are."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from lanes.context import Run
from lanes.errors import PreconditionError

_NAME = r"env:\w+|python|project|cache|host|port|address|tmp|output"
# A shell's ${port} is not ours, and {{port}} stands for the text {port}.
_PLACEHOLDER = re.compile(rf"\{{(\{{(?:{_NAME})\}})\}}|(?<!\$)\{{({_NAME})\}}")


def model_cache_variable(run: Run) -> str:
    return run.lane.settings.model_cache_env or "LANES_MODEL_CACHE_DIR"


class Placeholders:
    """The values for one table, such as "service.llama", and the errors that name it."""

    def __init__(self, run: Run, table: str, **values: str) -> None:
        self.run, self.table = run, table
        self.values = {"python": run.python, "project": str(run.project.path), **values}
        self.variables = run.environment
        if cache := run.environment.get(model_cache_variable(run)):
            self.values["cache"] = cache

    def text(self, template: str) -> str:
        return _PLACEHOLDER.sub(lambda match: match[1] or self._value(match[2]), template)

    def words(self, templates: Iterable[str]) -> list[str]:
        return [self.text(template) for template in templates]

    def path(self, template: str) -> Path:
        return self.run.project.path / self.text(template)

    def missing(self, cause: str, fix: str) -> PreconditionError:
        kind, name = self.table.split(".")
        remedy = getattr(self.run.project.settings, kind)[name].remedy
        return PreconditionError(
            f"{kind} {name!r}: {cause}. {fix}" + (f"\nTo get it: {remedy}" if remedy else "")
        )

    def _value(self, name: str) -> str:
        if name.startswith("env:"):
            variable = name.removeprefix("env:")
            if not self.variables.get(variable):
                raise self.missing(
                    f"the variable {variable} is not set",
                    "Set it, or have a resource, runtime or set-up command of this lane give it.",
                )
            return self.variables[variable]
        if name not in self.values:
            raise self.run.project.error(
                f"tool.lanes.{self.table}",
                f"{{{name}}} has no value here. Remove it, or write {{{{{name}}}}} for the text.",
            )
        return self.values[name]
