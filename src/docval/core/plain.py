"""Converts the dataclasses of `docval.core.model` to JSON's types, and back with validation."""

from __future__ import annotations

import dataclasses
import functools
import math
import types
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def to_plain(value: object) -> Any:
    """Turn a dataclass into a dict. Suits `json.dumps(default=...)`."""
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def to_compact(value: object) -> Any:
    """As `to_plain`, without the fields that hold their default."""
    if isinstance(value, frozenset):
        return sorted(value)
    fields: dict[str, Any] = value.__dataclass_fields__  # type: ignore[attr-defined]
    return {n: item for n, field in fields.items() if (item := getattr(value, n)) != field.default}


def from_plain(kind: type[T], data: object, where: str = "") -> T:
    """Build a `kind`. Unknown keys are ignored; a ValueError names a wrong or missing field."""
    return cast(T, _build(kind, data, where))


@functools.cache
def _fields(kind: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(kind)
    return [
        (f.name, hints[f.name], f.default is f.default_factory is dataclasses.MISSING)
        for f in dataclasses.fields(kind)
    ]


@functools.cache
def _anatomy(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


def _build(kind: Any, data: Any, where: str) -> Any:
    if type(data) is kind and kind is not float:
        return data
    origin, arguments = _anatomy(kind)
    if origin in (Union, types.UnionType):
        return None if data is None else _build(arguments[0], data, where)
    if origin is Literal and data in arguments:
        return data
    if kind is float and type(data) in (int, float) and abs(data) < 1e300 and math.isfinite(data):
        return float(data)
    if origin is dict and isinstance(data, dict):
        return {key: _build(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if origin in (tuple, frozenset) and isinstance(data, list):
        uniform = origin is frozenset or arguments[-1] is ...
        kinds = [arguments[0]] * len(data) if uniform else arguments
        if len(kinds) == len(data):
            return origin(_build(kinds[i], item, f"{where}[{i}]") for i, item in enumerate(data))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        values = {}
        for name, field_kind, required in _fields(kind):
            if name in data:
                values[name] = _build(field_kind, data[name], f"{where}.{name}")
            elif required:
                raise ValueError(f"{where}.{name} is missing".lstrip("."))
        return kind(**values)
    raise ValueError(f"{where.lstrip('.') or 'the top level'} cannot be {data!r:.60}")
