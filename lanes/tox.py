"""The tox plugin: the lint and each lane as environments, in a project with [tool.lanes]."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tox.config.loader.memory import MemoryLoader
from tox.config.types import Command, EnvList
from tox.plugin import impl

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
_tasks: dict[str, tuple[str, str]] = {}
"""By environment name: the lane or lint, and its description."""
_offered: dict[str, str] = {}
"""The description of the lint and of each lane, by its own name."""


@impl
def tox_extend_envs() -> Iterator[str]:
    yield from list(_tasks)  # a generator, so tox reads it after `tox_add_core_config`


@impl
def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
    _tasks.clear()
    _offered.clear()
    folder = Path(core_conf["tox_root"])
    try:
        if tool_table(read_toml(folder / "pyproject.toml"), "lanes") is None:
            return
        _offered.update(adapters.tasks(Project(folder)))
    except (LanesError, OSError):  # each of ours then reports it, and the user's still work
        _offered.update(adapters.misconfigured(folder))
    source = state.conf._src
    if not core_conf.loaders and not any(source.sections()):  # bare `tox` would run nothing
        defaults = [task for task in adapters.DEFAULTS if task in _offered]
        core_conf.loaders.append(MemoryLoader(env_list=EnvList(defaults)))
        taken = set()
    else:
        taken = set(source.envs(state.conf.core))
    for task, description in _offered.items():
        _tasks[adapters.free_name(task, taken)] = (task, description)


class _Forced(MemoryLoader):
    """What makes an environment a lane. A base `[testenv]` must not turn it into another thing."""

    def __init__(self, conf: EnvConfigSet, state: State) -> None:
        self._task, description = _tasks[conf.name]
        self._folder = Path(state.conf.core["tox_root"])
        self._conf, self._state = conf, state
        super().__init__(
            description=description,
            commands=None,
            commands_pre=[],
            commands_post=[],
            env_dir=state.conf.core["work_dir"] / conf.name,  # it is wiped, so never a shared one
            recreate=None,
            package="skip",
            skip_install=True,
            allowlist_externals=["*"],
            ignore_outcome=False,
            change_dir=self._folder,
        )
        if self._task == adapters.LINT:
            del self.raw["recreate"]

    def load_raw(self, key: str, conf: Any, env_name: str | None) -> object:
        if key == "commands":
            python = str(self._conf["env_dir"] / "bin" / "python")
            arguments = self._state.conf.pos_args(self._folder) or ()
            return [Command(adapters.command(self._task, python, arguments))]
        if key == "recreate":  # which is how a removed dependency leaves
            with contextlib.suppress(LanesError, OSError):  # reported before the commands
                environment = _environment(self._conf, Project(self._folder))
                return self._conf["env_dir"].exists() and not environment.is_current()
            return False
        return super().load_raw(key, conf, env_name)


def _environment(conf: EnvConfigSet, project: Project) -> Environment:
    extras, groups = (sorted(conf[key]) or None if key in conf else None for key in _CHOICES)
    return Environment(project, conf["env_dir"], Wanted(extras, groups))


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    # With no commands, the likes of `functional` in `env_list` or `py313-functional` would run
    # nothing and pass. They can only mean the lane.
    keys = ("commands", "commands_pre", "commands_post")
    named = [task for task in _offered if f"-{task}-" in f"-{env_conf.name}-"]
    if named and not any(key in loader for loader in env_conf.loaders for key in keys):
        task = max(named, key=len)
        _tasks.setdefault(env_conf.name, (task, _offered[task]))
    if env_conf.name in _tasks:
        env_conf.loaders.insert(0, _Forced(env_conf, state))
        # Appended, so the user's settings win. tox would kill a lane 0.5 s after Ctrl-C.
        env_conf.loaders.append(MemoryLoader(pass_env=["*"], interrupt_timeout=_TEARDOWN_SECONDS))


@impl
def tox_before_run_commands(tox_env: ToxEnv) -> None:
    if tox_env.name not in _tasks or _tasks[tox_env.name][0] == adapters.LINT:
        return
    try:
        project = Project(Path(tox_env.core["tox_root"]))
        _environment(tox_env.conf, project).update()
    except (LanesError, OSError) as error:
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
