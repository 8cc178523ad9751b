"""The edits of `lanes init`, all worked out before any is written."""

from __future__ import annotations

import ast
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from lanes import adapters
from lanes.adoption.makefile import add_targets, file_for_targets
from lanes.adoption.markers import add_markers, file_for_markers, inherited_configuration
from lanes.adoption.text import appended, edit_table, read
from lanes.config import Project, tool_table
from lanes.errors import UsageError
from lanes.files import write_atomically

WORKFLOW = ".github/workflows/lanes.yml"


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
    changes: list[tuple[str, Callable[[str], str]]] = [
        ("pyproject.toml", lambda text: _add_table(project, text)),
        (file_for_markers(project), lambda text: add_markers(project, text)),
        ("noxfile.py", _add_sessions),
        (file_for_targets(project.path), lambda text: add_targets(project.path, text, sessions)),
        (WORKFLOW, lambda text: text or _workflow(sessions)),
        (".gitignore", _add_ignores),
    ]
    old: dict[str, str] = {}
    new: dict[str, str] = {}
    for name, change in changes:
        old.setdefault(name, read(project.path / name))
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


def remarks(project: Project, edits: list[Edit]) -> Iterator[str]:
    """What the user must still do, or would not expect."""
    for edit in edits:
        if edit.name == WORKFLOW and b"vars.LANES_SOURCE" in edit.content:
            yield "For CI, set the repository variable LANES_SOURCE to the git URL of Lanes."
        if edit.name == WORKFLOW and not (project.path / ".git").exists():
            for top in [f for f in project.path.parents if (f / ".git").exists()][:1]:
                yield f"GitHub reads workflows only from {top}. Move it, and set working-directory."
        if edit.name == "noxfile.py" and not edit.is_new:
            yield "Whoever runs noxfile.py, your CI included, now needs Lanes beside nox."
            if b"# /// script" in edit.content:
                yield "Add nox-lanes, by its URL, to the dependencies in its script block."
            if re.search(rb"options\.sessions\b", edit.content):
                yield "Bare `nox` runs only nox.options.sessions. Add the lanes there if you wish."
    if edits and (inherited := inherited_configuration(project)):
        yield f"pytest reads {inherited}, outside this project, so no marker was declared."


def _add_table(project: Project, text: str) -> str:
    if tool_table(project.pyproject, "lanes") is not None:
        return text
    body = "# Every key is optional, such as workers = 2 and timeout = 300.\n"
    return edit_table(
        project.path / "pyproject.toml", text, ["tool", "lanes"], lambda _: None, body
    )


def _add_sessions(text: str) -> str:
    tree = ast.parse(text.encode(errors="surrogateescape"))
    imports = (ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom))
    ours = re.compile(r"import .*\blanes\.nox\b|from lanes(\.nox | import .*\bnox\b)")
    if any(map(ours.match, imports)):
        return text
    lines = "import lanes.nox\n\nlanes.nox.register()\n"
    if not text.strip():
        return lines
    lines = lines.replace("nox\n", "nox  # noqa: E402\n", 1)
    for statement in tree.body:
        if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
            before = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)[: statement.lineno - 1]
            if at := len("".join(before)):
                return f"{text[:at]}{lines}\n{text[at:]}"
    return appended(text, lines, gap=2)


def _session_names(project: Project) -> dict[str, str]:
    """What nox will call the lint and each lane, given the sessions in the noxfile."""
    path = project.path / "noxfile.py"
    try:
        tree = ast.parse(read(path).encode(errors="surrogateescape"))
    except (SyntaxError, ValueError, RecursionError) as error:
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


def _add_ignores(text: str) -> str:
    present = {line.strip().strip("/").removesuffix("/*") for line in text.splitlines()}
    wanted = {".nox/": {".nox"}, ".cache/test-resources/": {".cache", ".cache/test-resources"}}
    lines = "".join(f"{line}\n" for line, covers in wanted.items() if present.isdisjoint(covers))
    return appended(text, lines, gap=0) if lines else text


def _workflow(sessions: dict[str, str]) -> str:
    template = Path(__file__).with_name("workflow.yml").read_text(encoding="utf-8")
    values = {
        "LINT": sessions["lint"],
        "SHORT": adapters.SHORT_TAG,
        "PYTHON": "{}.{}".format(*sys.version_info),
        "SOURCE": _own_source(),
    }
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
