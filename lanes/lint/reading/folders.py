"""Where a module reaches into folders: paths to the legacy store, and loops over fixtures."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from lanes.lint.reading.module import Module

_LISTERS = ("glob", "rglob", "iglob", "iterdir", "listdir", "scandir", "walk")
_PATH_TAKERS = ("?open", "io.open", "pathlib.", "os.", "glob.", "shutil.", "sys.path.")
_PATH_METHODS = ("joinpath", "with_name", "glob", "rglob")
_CHECKED_IN = re.compile(r"root|repo|request|config|testdata|data_?dir|fixture|golden|corpus|cases")
_TEMPORARY = re.compile(r"te?mp(?!l)", re.IGNORECASE)


def legacy_paths(module: Module, legacy: str) -> list[int]:
    """The lines that use the store's name as part of a path. Other strings are only text."""
    *_, parent, name = ["", *legacy.split("/")]
    if name not in module.text:
        return []
    lines = set()
    for node in ast.walk(module.tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            parts = [node.left, node.right]
        elif isinstance(node, ast.Call) and _takes_paths(module, node):
            parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        else:
            continue
        previous = ""
        for part in parts:
            steps = [s for text in _strings(module, part) for s in re.findall(r"[^/\\]+", text)]
            for step in steps:
                # After any other folder's name, it is another folder of the same name.
                is_legacy = step == name and previous in ("", ".", "..", parent)
                if is_legacy and not _is_scratch(module, node, part):
                    lines.add(part.lineno)
                previous = step
            if not steps:
                previous = module.literal(getattr(part, "right", None))[0].rpartition("/")[2]
    return sorted(lines)


def _takes_paths(module: Module, call: ast.Call) -> bool:
    name = module.dotted(call.func)
    return (name.startswith(_PATH_TAKERS) and "()" not in name) or name.endswith(_PATH_METHODS)


def _strings(module: Module, node: ast.expr) -> Iterator[str]:
    node = module.follow(node)
    is_joined = isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Div)
    )
    for part in ast.walk(node) if is_joined else [node]:
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            yield part.value


def _is_scratch(module: Module, path: ast.expr, part: ast.expr | None = None) -> bool:
    """Whether a path starts in a folder that was made for the test, and not in the checkout."""
    if isinstance(path, ast.BinOp):
        pending = [path.left]
    elif isinstance(path, ast.Call) and not module.dotted(path.func).startswith(_PATH_TAKERS):
        pending = [path.func, *(path.args[:1] if part is None else ())]
    else:
        pending = path.args[:1] if isinstance(path, ast.Call) else [path]
    seen = set()
    for expression in pending:
        for node in ast.walk(expression):
            if isinstance(node, ast.Name) and node.id not in seen:
                seen.add(node.id)
                values = module.values(node)
                is_given = None in values and values is not module.globals.get(node.id)
                if _TEMPORARY.search(node.id) or (is_given and not _CHECKED_IN.search(node.id)):
                    return True
                pending += filter(None, values)
    return False


def folder_loops(module: Module) -> list[int]:
    """The lines of loops over everything that a checked-in folder holds."""
    listings = [
        node
        for node in module.calls_near(*(f"{lister}(" for lister in _LISTERS))
        if (name := module.dotted(node.func)).rpartition(".")[2] in _LISTERS
        and (not name.endswith(".walk") or name.startswith(("os.", "pathlib.")))
        and not _is_scratch(module, node)
    ]
    if not listings:
        return []
    return sorted(
        node.iter.lineno
        for node in module.nodes_near("for ")
        if isinstance(node, ast.For | ast.comprehension)
        and any(source in listings for source in _sources(module, node.iter))
    )


def _sources(module: Module, iterable: ast.expr) -> list[ast.expr]:
    """An iterable, and each that it is made from whole, as by `sorted` or a comprehension."""
    found = [module.follow(iterable)]
    for node in found:
        parts: list[ast.expr] = []
        if isinstance(node, ast.Call):
            parts = node.args
        elif isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp):
            parts = [loop.iter for loop in node.generators]
        elif isinstance(node, ast.BinOp):
            parts = [node.left, node.right]
        found += [part for part in map(module.follow, parts) if part not in found]
    return found
