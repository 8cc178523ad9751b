"""Whether a statement can stand in both halves of a split file and still mean the same.

Each half gets a copy of its own, so the statement must hold no state and have no effect.
"""

from __future__ import annotations

import ast
import re

from lanes.lint.reading.module import Function, Module, is_docstring

_PURE_CALL = re.compile(
    r"pytest\.(mark\..*|param|importorskip|skip|approx)|pathlib\..*|os\.path\.\w+|re\.compile"
    r"|os\.(getenv|environ\.get)|logging\.getLogger|shutil\.which|textwrap\.dedent"
    r"|typing\.\w+|collections\.namedtuple|decimal\.Decimal|datetime\.(date|timedelta)"
    r"|lanes\.skip_long_functional|\?(frozenset|tuple|range|str|int|float|len)"
    r"|\?\.(parent\.)*(resolve|format|strip|join|encode)"
)
_PURE_DECORATOR = re.compile(
    r"pytest\.mark\..*|(pytest|pytest_asyncio)\.fixture(\(\))?|contextlib\.\w+|typing\.\w+"
    r"|dataclasses\.dataclass(\(\))?|\?(staticmethod|classmethod|property)"
)
_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_RUN_ONCE = re.compile(r"(setup|teardown)_?(module|class)", re.IGNORECASE)


class Sharing:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._parents = {
            child: node for node in ast.walk(module.tree) for child in ast.iter_child_nodes(node)
        }
        self._uses: dict[str, list[ast.Name]] = {}
        for node in self._parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._uses.setdefault(node.id, []).append(node)
        self._rebound = {
            name for node in self._parents if isinstance(node, ast.Global) for name in node.names
        }

    def is_safe(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Pass) or is_docstring(node):
            return True
        if isinstance(node, Function | ast.ClassDef):
            return self.is_safe_header(node) and (
                isinstance(node, Function) or all(map(self.is_safe, node.body))
            )
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            return all(self._is_constant(target, node.value) for target in targets)
        if isinstance(node, ast.Expr):
            call = node.value
            edits_path = isinstance(call, ast.Call) and "sys.path." in self._module.dotted(call)
            return edits_path or self._is_immutable(call)
        if isinstance(node, ast.If):
            return self._is_immutable(node.test) and all(map(self.is_safe, node.body + node.orelse))
        if isinstance(node, ast.Try):
            handled = [inner for handler in node.handlers for inner in handler.body]
            return all(map(self.is_safe, node.body + handled + node.orelse + node.finalbody))
        return False

    def is_safe_header(self, node: Function | ast.ClassDef) -> bool:
        for decorator in node.decorator_list:
            name = self._module.dotted(decorator)
            if not _PURE_DECORATOR.fullmatch(name):
                return False
            scopes = [k.value for k in getattr(decorator, "keywords", []) if k.arg == "scope"]
            if "fixture" in name and any(self._module.literal(s)[0] != "function" for s in scopes):
                return False
        if _RUN_ONCE.fullmatch(node.name) or self._is_written(node.name):
            return False
        if isinstance(node, ast.ClassDef):
            return not re.search(r"self\.__class__|type\(self\)", ast.unparse(node)) and not any(
                isinstance(inner, ast.Name) and inner.id == "cls" and self._stores(inner)
                for inner in ast.walk(node)
            )
        return all(map(self._is_immutable, (*node.args.defaults, *node.args.kw_defaults)))

    def _is_constant(self, target: ast.expr, value: ast.expr | None) -> bool:
        if not isinstance(target, ast.Name) or self._is_written(target.id):
            return False
        if not isinstance(value, ast.List | ast.Dict | ast.Set):
            return self._is_immutable(value)
        is_global = value in self._module.globals.get(target.id, [])
        return target.id in ("pytestmark", "pytest_plugins") or (
            is_global
            and all(map(self._is_immutable, ast.iter_child_nodes(value)))
            and all(map(self._only_reads, self._uses.get(target.id, [])))
        )

    def _is_immutable(self, node: ast.AST | None) -> bool:
        if isinstance(node, (*_CONTAINERS, ast.GeneratorExp, ast.NamedExpr)):
            return False
        if isinstance(node, ast.Call):
            name = self._module.dotted(node.func)
            return bool(_PURE_CALL.fullmatch(name)) and (
                name.startswith("pytest.mark.") or all(map(self._is_immutable, node.args))
            )
        return node is None or all(map(self._is_immutable, ast.iter_child_nodes(node)))

    def _is_written(self, name: str) -> bool:
        return name in self._rebound or any(map(self._stores, self._uses.get(name, [])))

    def _stores(self, use: ast.Name) -> bool:
        parent = self._parents[use]
        if isinstance(parent, ast.Call) and getattr(parent.func, "id", "") == "setattr":
            return True
        return (
            isinstance(parent, ast.Attribute | ast.Subscript)
            and parent.value is use
            and not isinstance(parent.ctx, ast.Load)
        )

    def _only_reads(self, use: ast.Name) -> bool:
        parent = self._parents[use]
        if isinstance(parent, ast.Attribute):
            return parent.attr in ("get", "items", "keys", "values", "copy", "index", "count")
        if isinstance(parent, ast.Call):
            readers = ("pytest.mark.", "?len", "?sorted", "?sum", "?list", "?dict", "?set")
            return self._module.dotted(parent.func).startswith(readers)
        return isinstance(
            parent, ast.Subscript | ast.For | ast.comprehension | ast.Compare | ast.Starred
        )
