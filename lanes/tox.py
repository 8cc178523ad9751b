"""The tox plugin: the lint and each lane as environments, in a project with [tool.lanes]."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tox.config.loader.memory import MemoryLoader
from tox.config.types import Command
from tox.plugin import impl
from tox.report import HandledError

from lanes import adapters
from lanes.config import Project, read_toml, tool_table
from lanes.environments.build import Environment
from lanes.environments.recipe import Wanted
from lanes.errors import LanesError

if TYPE_CHECKING:
    from tox.config.sets import ConfigSet, EnvConfigSet
    from tox.session.state import State
    from tox.tox_env.api import ToxEnv

_TEARDOWN_SECONDS = 3600.0
_ALWAYS_PASSED = ("CI", "LANES_", "GITHUB_", "TEST_RESOURCE_SET", "COVERAGE_SLOW_SPEC_")
_CHOICES = ("extras", "dependency_groups")
_tasks: dict[str, tuple[str, str, Project]] = {}
"""By environment name: the lane or lint, its description, and the project."""


@impl
def tox_extend_envs() -> Iterator[str]:
    yield from _tasks  # a generator, so tox reads it after `tox_add_core_config`


@impl
def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
    _tasks.clear()
    folder = Path(core_conf["tox_root"])
    try:
        if tool_table(read_toml(folder / "pyproject.toml"), "lanes") is None:
            return
        project = Project(folder)
        tasks = adapters.tasks(project)
    except LanesError as error:
        raise HandledError(f"lanes: {error}") from None
    taken = set(state.conf._src.envs(state.conf.core))
    for task, description in tasks.items():
        _tasks[adapters.free_name(task, taken)] = (task, description, project)


class _Forced(MemoryLoader):
    """What makes an environment a lane. A base `[testenv]` must not turn it into another thing."""

    def __init__(self, conf: EnvConfigSet, state: State) -> None:
        self._task, description, self._project = _tasks[conf.name]
        self._conf, self._state = conf, state
        super().__init__(
            description=description,
            commands=None,
            recreate=None,
            package="skip",
            skip_install=True,
            allowlist_externals=["*"],
            ignore_outcome=False,
            change_dir=self._project.path,
        )
        if self._task == adapters.LINT:
            del self.raw["recreate"]

    def load_raw(self, key: str, conf: Any, env_name: str | None) -> object:
        if key == "commands":
            python = str(self._conf["env_dir"] / "bin" / "python")
            arguments = self._state.conf.pos_args(self._project.path) or ()
            return [Command(adapters.command(self._task, python, arguments))]
        if key == "recreate":  # which is how a removed dependency leaves
            return self._conf["env_dir"].exists() and not _environment(self._conf).is_current()
        return super().load_raw(key, conf, env_name)


def _environment(conf: EnvConfigSet) -> Environment:
    extras, groups = (sorted(conf[key]) or None if key in conf else None for key in _CHOICES)
    return Environment(_tasks[conf.name][2], conf["env_dir"], Wanted(extras, groups))


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    if env_conf.name in _tasks:
        env_conf.loaders.insert(0, _Forced(env_conf, state))
        # Appended, so the user's settings win. tox would kill a lane 0.5 s after Ctrl-C.
        env_conf.loaders.append(MemoryLoader(pass_env=["*"], interrupt_timeout=_TEARDOWN_SECONDS))


@impl
def tox_before_run_commands(tox_env: ToxEnv) -> None:
    if tox_env.name not in _tasks:
        return
    task, _, project = _tasks[tox_env.name]
    if task == adapters.LINT:
        return
    try:
        _environment(tox_env.conf).update(clear=False)
    except LanesError as error:
        from tox.tox_env.errors import Fail

        raise Fail(f"lanes: {error}") from None
    # Whatever `pass_env` says, a lane sees the variables that its own settings name.
    settings = repr(tool_table(project.pyproject, "lanes"))
    for name, value in os.environ.items():
        if (
            name.startswith(_ALWAYS_PASSED)
            or f"'{name}'" in settings
            or f"env:{name}}}" in settings
        ):
            tox_env.environment_variables.setdefault(name, value)
