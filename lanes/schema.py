"""Strict conversion of parsed TOML or JSON into structs, with every problem reported at once."""

from __future__ import annotations

import types
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from lanes.errors import UsageError, suggest

T = TypeVar("T")


class Table(msgspec.Struct, rename="kebab", forbid_unknown_fields=True, frozen=True):
    """A table under [tool.lanes]."""


def convert(data: object, target: type[T], *, source: str, key: str = "") -> T:
    """Return `data` as `target`, or raise a UsageError that lists each wrong key of `source`."""
    try:
        return msgspec.convert(data, target)
    except msgspec.ValidationError:
        raise UsageError(
            "\n".join(f"{source}: {problem}" for problem in _problems(data, target, key))
        ) from None


def _problems(data: object, target: Any, key: str) -> list[str]:
    try:
        msgspec.convert(data, target)
    except msgspec.ValidationError as error:
        # msgspec stops at the first problem, so ask it again about each part.
        whole = f"{key or 'top level'}: {error}"
        if str(error).startswith("Invalid enum value"):
            whole += f". Give {' or '.join(_choices(target))}."
        return list(_problems_in_parts(data, target, key)) or [whole]
    return []


def _choices(target: Any) -> Iterator[str]:
    if get_origin(target) is Literal:
        yield from map(repr, get_args(target))
    elif target in (int, float):
        yield "a number without quotes"
    else:
        for member in get_args(target):
            yield from _choices(member)


def _problems_in_parts(data: object, target: Any, key: str) -> Iterator[str]:
    origin, arguments = get_origin(target), get_args(target)
    if origin is Annotated:
        yield from _problems_in_parts(data, arguments[0], key)
    elif origin in (Union, types.UnionType):
        for member in arguments:
            yield from _problems_in_parts(data, member, key)
    elif origin in (list, tuple) and isinstance(data, list):
        for index, value in enumerate(data):
            yield from _problems(value, arguments[0], f"{key}[{index}]")
    elif origin is dict and isinstance(data, dict):
        for name, value in data.items():
            yield from _problems(value, arguments[1], f"{key}.{name}")
    elif hasattr(target, "__struct_fields__") and isinstance(data, dict):
        fields = {field.encode_name: field for field in msgspec.structs.fields(target)}
        prefix = f"{key}." if key else ""
        for name, value in data.items():
            if name in fields:
                yield from _problems(value, fields[name].type, prefix + name)
            elif target.__struct_config__.forbid_unknown_fields:
                yield f"{prefix}{name}: unknown key. {suggest(name, fields)}"
        for name, field in fields.items():
            if field.required and name not in data:
                yield f"{prefix}{name}: this key is required."
