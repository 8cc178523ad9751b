"""A parsed module, and what its names stand for.

Visiting every node costs as much as parsing, so only statements are visited in full. Expressions
are visited on the lines where the text shows that they might matter.
"""

from __future__ import annotations

import ast
import io
import tokenize
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Bindings = dict[str, list[ast.expr | None]]
"""Each name's assigned values. None is a value that the source does not show."""

MAX_ALIAS_DEPTH = 12
_BLOCK_FIELDS = {
    kind: fields
    for kind in (*ast.stmt.__subclasses__(), ast.ExceptHandler, ast.match_case)
    if (
        fields := [
            field
            for field in getattr(kind, "_fields", ())
            if field in ("body", "handlers", "orelse", "finalbody", "cases")
        ]
    )
}


def statements(body: Iterable[ast.AST], *, enter_definitions: bool = True) -> list[ast.AST]:
    """The statements of a block and of the blocks in it, outermost first."""
    found = list(body)
    for node in found:
        fields = _BLOCK_FIELDS.get(type(node))
        if fields and (enter_definitions or not isinstance(node, Definition)):
            for field in fields:
                found.extend(getattr(node, field))
    return found


def first_line(node: ast.stmt | ast.expr) -> int:
    decorators = getattr(node, "decorator_list", None)
    return int(decorators[0].lineno if decorators else node.lineno)


def last_line(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_main_guard(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.If)
        and isinstance(node.test, ast.Compare)
        and ast.unparse(node.test) == "__name__ == '__main__'"
    )


def parameters(function: Function) -> list[str]:
    given = function.args
    return [argument.arg for argument in (*given.posonlyargs, *given.args, *given.kwonlyargs)]


def argument(call: ast.Call, position: int, *keywords: str) -> ast.expr | None:
    named = (keyword.value for keyword in call.keywords if keyword.arg in keywords)
    return next(named, call.args[position] if position < len(call.args) else None)


def imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, str, str]:
    """The name that an import binds, what that name stands for, and what gets imported."""
    if isinstance(node, ast.ImportFrom):
        dotted = "." * node.level + (f"{node.module}." if node.module else "") + alias.name
        return alias.asname or alias.name, dotted, dotted
    top = alias.name.partition(".")[0]
    return alias.asname or top, alias.name if alias.asname else top, alias.name


def bindings_in(nodes: Iterable[ast.AST]) -> Bindings:
    found: Bindings = {}

    def bind(target: ast.expr, value: ast.expr | None) -> None:
        if isinstance(target, ast.Name):
            found.setdefault(target.id, []).append(value)
        elif isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                bind(part, None)

    for node in nodes:
        if isinstance(node, Definition):
            found.setdefault(node.name, []).append(None)
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                bind(target, node.value)
        elif isinstance(node, ast.AnnAssign) and node.value:
            bind(node.target, node.value)
        elif isinstance(node, ast.AugAssign | ast.For | ast.AsyncFor):
            bind(node.target, None)
        elif isinstance(node, ast.With | ast.AsyncWith):
            for item in node.items:
                if item.optional_vars:
                    bind(item.optional_vars, item.context_expr)
    return found


class Module:
    def __init__(self, content: bytes) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(content)
        # The parser allows stray bytes in comments, which tokenize does not.
        head = (line.decode(errors="ignore").encode() for line in content[:4096].splitlines(True))
        self.encoding = tokenize.detect_encoding(lambda: next(head, b""))[0]
        self.text = io.TextIOWrapper(io.BytesIO(content), self.encoding, errors="replace").read()
        self.top = statements(self.tree.body, enter_definitions=False)
        self.globals = bindings_in(self.top)
        self.import_statements = [
            node
            for node in statements(self.tree.body)
            if type(node) is ast.Import or type(node) is ast.ImportFrom
        ]
        self.imports: dict[str, str] = {}
        self.starred: list[str] = []
        for node in self.import_statements:
            for alias in node.names:
                name, meaning, _ = imported(node, alias)
                if name == "*":
                    self.starred.append(meaning.removesuffix("*"))
                else:
                    self.imports.setdefault(name, meaning)
        self._functions = sorted(_outermost_functions(self.top), key=lambda node: node.lineno)
        self._function_lines = [function.lineno for function in self._functions]
        self._locals: dict[Function, Bindings] = {}

    def names_from(self, packages: tuple[str, ...]) -> list[str]:
        """The module's names for things that come from these packages."""
        meanings = {name: self.dotted(v) for name, vs in self.globals.items() for v in vs if v}
        return [
            name
            for name, meaning in (meanings | self.imports).items()
            if meaning.partition(".")[0] in packages
        ]

    def calls_near(self, *words: str) -> Iterator[ast.Call]:
        return (node for node in self.nodes_near(*words) if isinstance(node, ast.Call))

    def nodes_near(self, *words: str) -> Iterator[ast.AST]:
        """Each node that spans a line on which one of the words appears."""
        lines = sorted(line for word in words for line in self._lines_with(word))
        pending: list[ast.AST] = [self.tree] if lines else []
        while pending:
            for child in ast.iter_child_nodes(pending.pop()):
                if isinstance(child, ast.stmt | ast.expr):
                    index = bisect_left(lines, first_line(child))
                    if index == len(lines) or lines[index] > last_line(child):
                        continue
                pending.append(child)
                yield child

    def _lines_with(self, word: str) -> Iterator[int]:
        line = 1
        for before in self.text.split(word)[:-1]:
            line += before.count("\n")
            yield line

    def function_at(self, line: int) -> Function | None:
        index = bisect_right(self._function_lines, line) - 1
        if index >= 0 and line <= last_line(self._functions[index]):
            return self._functions[index]
        return None

    def values(self, name: ast.Name) -> list[ast.expr | None]:
        """What is assigned to a name, in the scope where it stands."""
        if function := self.function_at(name.lineno):
            if function not in self._locals:
                scope = self._locals[function] = bindings_in(statements(function.body))
                for parameter in parameters(function):
                    scope.setdefault(parameter, []).append(None)
            if name.id in self._locals[function]:
                return self._locals[function][name.id]
        return self.globals.get(name.id, [])

    def follow(self, node: ast.expr) -> ast.expr:
        """The expression behind a name that is assigned once."""
        for _ in range(MAX_ALIAS_DEPTH):
            values = self.values(node) if isinstance(node, ast.Name) else []
            if len(values) != 1 or values[0] is None:
                break
            node = values[0]
        return node

    def dotted(self, node: ast.expr) -> str:
        """Such as "requests.Session().get". It starts with "?" where no import explains it."""
        suffix = ""
        for _ in range(MAX_ALIAS_DEPTH):
            node = self.follow(node)
            if isinstance(node, ast.Attribute):
                suffix, node = f".{node.attr}{suffix}", node.value
            elif isinstance(node, ast.Call):
                node, suffix = node.func, f"(){suffix}"
            elif isinstance(node, ast.Name):
                if node.id in self.imports:
                    return self.imports[node.id] + suffix
                is_starred = self.starred and not self.values(node)
                return (self.starred[-1] if is_starred else "?") + node.id + suffix
            else:
                break
        return f"?{suffix}"

    def literal(self, node: ast.expr | None, depth: int = 0) -> tuple[str, bool]:
        """How a string expression starts, and whether that is all of it."""
        if node is None or depth > MAX_ALIAS_DEPTH:
            return "", False
        node = self.follow(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value.encode(errors="backslashreplace").decode(), True
        if isinstance(node, ast.JoinedStr):
            parts = node.values
        elif isinstance(node, ast.FormattedValue):
            parts = [node.value]
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            parts = [node.left, node.right]
        else:
            return "", False
        start = ""
        for part in parts:
            text, is_whole = self.literal(part, depth + 1)
            start += text
            if not is_whole:
                return start, False
        return start, True


def _outermost_functions(nodes: Iterable[ast.AST]) -> Iterator[Function]:
    for node in nodes:
        if isinstance(node, Function):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _outermost_functions(statements(node.body, enter_definitions=False))
