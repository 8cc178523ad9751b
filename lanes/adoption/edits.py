"""The edits of `lanes init`, all worked out before any is written."""

from __future__ import annotations

import ast
import json
import re
import shutil
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import tomlkit

from lanes import adapters
from lanes.adoption.markers import add_markers, file_for_markers
from lanes.config import Project, tool_table
from lanes.errors import UsageError
from lanes.files import write_atomically

WORKFLOW = ".github/workflows/lanes.yml"
_MAKE_HEADING = "# Test lanes. ARGS is passed on"
_TARGETS = {
    "lint": "nox -s {lint} -- $(ARGS)",
    "test-functional": "nox -s {functional} -- $(ARGS)",
    "test-functional-long": "nox -s {functional_long} -- $(ARGS)",
    "test-unit": "nox -s {unit} -- $(ARGS)",
    "long-tests": "nox -s {long_tests} -- $(ARGS)",
    "external-probe": "nox -s {external_probe} -- $(ARGS)",
    "prepare-offline-test-cache": "lanes resources prepare $(ARGS)",
    "update-offline-test-cache": "lanes resources update $(ARGS)",
}


class Edit(NamedTuple):
    name: str
    content: bytes
    is_new: bool

    def write(self, project: Project) -> None:
        path = (project.path / self.name).resolve()  # through a link, not over it
        if self.is_new:
            write_atomically(path, self.content)
            return
        partial = path.with_name(f".{path.name}.lanes")
        write_atomically(partial, self.content)
        shutil.copymode(path, partial)
        partial.replace(path)


def plan_edits(project: Project) -> list[Edit]:
    sessions = _session_names(project)
    names = ("GNUmakefile", "makefile", "Makefile")
    present = {path.name for path in project.path.iterdir()}
    changes: list[tuple[str, Callable[[str], str]]] = [
        ("pyproject.toml", lambda text: _add_table(project, text)),
        (file_for_markers(project), lambda text: add_markers(project, text)),
        ("noxfile.py", _add_sessions),
        (next((n for n in names if n in present), "Makefile"), lambda t: _add_targets(t, sessions)),
        (WORKFLOW, lambda text: text or _workflow(sessions)),
        (".gitignore", _add_ignores),
    ]
    old: dict[str, str] = {}
    new: dict[str, str] = {}
    for name, change in changes:
        old.setdefault(name, _read(project.path / name))
        text = new.get(name, old[name])
        is_crlf = "\r\n" in text and text.count("\r\n") == text.count("\n")
        new[name] = (
            change(text.replace("\r\n", "\n")).replace("\n", "\r\n") if is_crlf else change(text)
        )
    return [
        Edit(name, text.encode(errors="surrogateescape"), not (project.path / name).exists())
        for name, text in new.items()
        if text != old[name]
    ]


def _read(path: Path) -> str:
    """Bytes that are not UTF-8 pass through unchanged."""
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def _appended(text: str, addition: str, gap: int = 1) -> str:
    ends = len(text) - len(text.rstrip("\n"))
    return text + "\n" * max(gap + 1 - ends, 0) * bool(text) + addition


def _add_table(project: Project, text: str) -> str:
    if tool_table(project.pyproject, "lanes") is not None:
        return text
    table = tomlkit.table()
    table.add(tomlkit.comment("Every key is optional, such as workers = 2 and timeout = 300."))
    document = tomlkit.parse(text)
    tools = document.get("tool")
    if isinstance(tools, tomlkit.items.InlineTable):
        tools["lanes"] = {}
        return tomlkit.dumps(document)
    return _appended(text, tomlkit.dumps({"tool": {"lanes": table}}))


def _add_sessions(text: str) -> str:
    if re.search(r"^\s*(import lanes\.nox|from lanes(\.nox)? import)", text, re.MULTILINE):
        return text
    lines = "import lanes.nox\n\nlanes.nox.register()\n"
    if not text.strip():
        return lines
    lines = lines.replace("nox\n", "nox  # noqa: E402\n", 1)
    if main := re.search(r"^if __name__ == .__main__.:", text, re.MULTILINE):
        return f"{text[: main.start()]}{lines}\n{text[main.start() :]}"
    return _appended(text, lines, gap=2)


def _session_names(project: Project) -> dict[str, str]:
    """What nox will call the lint and each lane, given the sessions in the noxfile."""
    path = project.path / "noxfile.py"
    try:
        tree = ast.parse(path.read_bytes() if path.exists() else "")
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{path}: {error}. Mend it, then run `lanes init` again.") from None
    taken = set(_sessions_in(tree))
    return {task: adapters.free_name(task, taken) for task in adapters.tasks(project)}


def _sessions_in(tree: ast.AST) -> Iterator[str]:
    for function in ast.walk(tree):
        for decorator in function.decorator_list if isinstance(function, ast.FunctionDef) else ():
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            if ast.unparse(call.func).endswith("session"):
                named = (k.value for k in call.keywords if k.arg == "name")
                yield str(getattr(next(named, None), "value", getattr(function, "name", "")))


def _add_targets(text: str, sessions: dict[str, str]) -> str:
    if _MAKE_HEADING in text:
        return text
    rules = re.findall(
        r"^([^\s#=:][^#=:\n]*):(?!:?=)(.*)", text.removeprefix("\ufeff"), re.MULTILINE
    )
    taken = {
        n for targets, rest in rules for n in (rest if ".PHONY" in targets else targets).split()
    }
    targets = {
        adapters.free_name(target, taken): recipe.format(**sessions)
        for target, recipe in _TARGETS.items()
        if "{unit}" not in recipe or "unit" in sessions
    }
    block = f'{_MAKE_HEADING}: make test-functional ARGS="-k name"\n.PHONY: {" ".join(targets)}\n'
    return _appended(text, block + "".join(f"{t}:\n\t{recipe}\n" for t, recipe in targets.items()))


def _add_ignores(text: str) -> str:
    present = {line.strip().strip("/").removesuffix("/*") for line in text.splitlines()}
    wanted = {".nox/": {".nox"}, ".cache/test-resources/": {".cache", ".cache/test-resources"}}
    lines = "".join(f"{line}\n" for line, covers in wanted.items() if present.isdisjoint(covers))
    return _appended(text, lines, gap=0) if lines else text


def _workflow(sessions: dict[str, str]) -> str:
    template = Path(__file__).with_name("workflow.yml").read_text(encoding="utf-8")
    short = " ".join(sessions[name] for name in ("functional", "unit") if name in sessions)
    values = {"LINT": sessions["lint"], "SHORT": short, "SOURCE": _own_source()}
    return re.sub(r"@(\w+)@", lambda match: values[match[1]], template)


def _own_source() -> str:
    """Lanes is on no index. CI gets it from where this copy came, or else from a variable."""
    origin = json.loads(metadata.distribution("nox-lanes").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if (
        "vcs_info" in origin
        and url.scheme == "https"
        and not url.username
        and "$" not in origin["url"]
    ):
        return json.dumps(f"git+{origin['url']}@{origin['vcs_info']['commit_id']}")
    return "${{ vars.LANES_SOURCE }}"
