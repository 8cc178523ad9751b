"""Recognising functions that keep a result for later callers. In doubt, a function does."""

from __future__ import annotations

import re
import sys
from opcode import opmap
from types import CodeType, FrameType, ModuleType

_CACHE_WORDS = re.compile(r"cache|memo(?!ry)|lazy|singleton", re.IGNORECASE)
_MUTATORS = frozenset(("setdefault", "update", "append", "extend", "add", "insert", "__setitem__"))
_PROBES = frozenset(("hasattr", "getattr", "AttributeError", "__dict__"))
_CONTAINERS = ("__setitem__", "add")
_STORE_GLOBAL, _STORE_ATTR = opmap["STORE_GLOBAL"], opmap["STORE_ATTR"]
_STORE_ITEM, _STORE_CELL = opmap["STORE_SUBSCR"], opmap["STORE_DEREF"]
_LOAD_ATTR, _RETURN = opmap["LOAD_ATTR"], opmap["RETURN_VALUE"]
_LOAD_GLOBAL = opmap["LOAD_GLOBAL"]
_ATTR_SHIFT, _GLOBAL_SHIFT = int(sys.version_info >= (3, 12)), int(sys.version_info >= (3, 11))


def hides_its_hits(code: CodeType, caller: CodeType | None) -> bool:
    """Whether later users of its result run none of the project's code, as with cached_property.

    `caller` is given where it is not the project's own.
    """
    if code.co_name == "__get__" and not {"__dict__", "setattr", "vars"}.isdisjoint(code.co_names):
        return True
    return caller is not None and (
        caller.co_name == "__get__"
        or bool(
            _CACHE_WORDS.search(" ".join((*caller.co_filename.split("/")[-2:], caller.co_name)))
        )
        or any(map(_CACHE_WORDS.search, caller.co_freevars))
    )


def kept_names(frame: FrameType) -> set[str] | None:
    """The shared names under which a function may leave results. None if it keeps nothing."""
    code = frame.f_code
    operations, names = code.co_code[::2], code.co_names
    fills = _STORE_ITEM in operations or not _MUTATORS.isdisjoint(names)
    sets = _STORE_ATTR in operations or "setattr" in names
    rebinds = _STORE_CELL in operations and bool(set(code.co_freevars) - {"__class__"})
    if not (fills or sets or rebinds or _STORE_GLOBAL in operations):
        return None
    steps = [step for step in zip(operations, code.co_code[1::2], strict=True) if step[0]]
    kept = {names[index] for operation, index in steps if operation == _STORE_GLOBAL}
    stored = {names[index] for operation, index in steps if operation == _STORE_ATTR}
    is_keeper = rebinds
    for position, (operation, index) in enumerate(steps):
        if operation == _LOAD_GLOBAL and (name := names[index >> _GLOBAL_SHIFT]) in frame.f_globals:
            value = frame.f_globals[name]
            if steps[position + 1][0] == _STORE_ATTR:
                kept.add(names[steps[position + 1][1]])
            elif fills and _is_container(value):
                kept.add(name)
            elif fills and steps[position + 1][0] == _LOAD_ATTR:
                attribute = names[steps[position + 1][1] >> _ATTR_SHIFT]
                if type(value) in (type, ModuleType) and _is_container(vars(value).get(attribute)):
                    kept.add(attribute)
        elif operation == _LOAD_ATTR and steps[position + 1][0] == _RETURN:
            attribute = names[index >> _ATTR_SHIFT]
            is_keeper |= attribute in stored
    if code.co_varnames[:1] == ("cls",) and (sets or fills):
        is_keeper, kept = True, kept | stored
    if code.co_name != "__init__":
        is_keeper |= sets and not _PROBES.isdisjoint(names)
        is_keeper |= fills and bool(set(code.co_freevars) - {"__class__"})
        is_keeper |= any(map(_CACHE_WORDS.search, (code.co_name, *names, *code.co_varnames)))
    return kept if kept or is_keeper else None


def _is_container(value: object) -> bool:
    kind = type(value)  # the value itself may be a lazy proxy
    return not issubclass(kind, type) and any(hasattr(kind, name) for name in _CONTAINERS)


def mentioned_names(code: CodeType) -> set[str]:
    """The identifiers in a piece of code, those in dotted names and short strings included."""
    texts = [value for value in code.co_consts if type(value) is str and len(value) < 100]
    return set(".".join((*code.co_names, *texts)).split("."))
