"""Converts what users give for a setting, by the annotation of its field."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from docval.core.model import UsageError

Parser = Callable[[object], Any]

_EXPECTED = {bool: "true or false", str: "a string", tuple: "a list of strings", Mapping: "a table"}
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(i?))?B?", re.IGNORECASE)


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that names the nearest right spelling."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0)
    return f"Did you mean {nearest[0]!r}?"


def parse_size(value: object) -> int:
    """Bytes from `1000`, `"1MB"` or `"12GiB"`."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match or not float(match[1]):
        raise ValueError("expected a size such as 500MB or 2GiB")
    power = "KMGT".index(match[2].upper()) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


Size = Annotated[int, parse_size]


def convert(hint: Any, value: object) -> Any:
    """Raises ValueError, which says what was expected.

    `Annotated` adds either a function that parses the value, or msgspec's limits in words.
    """
    if NoneType in get_args(hint):
        hint = get_args(hint)[0]
    note = get_args(hint)[1] if get_origin(hint) is Annotated else None
    if callable(note):
        return note(value)
    kind = get_origin(hint) or hint
    if kind is tuple and isinstance(value, str):
        value = [value]
    try:
        # Not strict, since flags and `sphinx-build -D` give strings.
        return msgspec.convert(_plain(value, get_args(hint)), hint, strict=False)
    except msgspec.ValidationError:
        if kind is Literal:
            advice = suggest(str(value), get_args(hint))
            raise ValueError(f"expected one of {', '.join(get_args(hint))}. {advice}") from None
        raise ValueError(f"expected {note.description if note else _EXPECTED[kind]}") from None


def _plain(value: object, types: tuple[object, ...]) -> object:
    """msgspec takes no path for a string, and no `.5` for a number."""
    if isinstance(value, list | tuple):
        return [_plain(item, types) for item in value]
    if float in types and isinstance(value, str) and value.startswith("."):
        return f"0{value}"
    return str(value) if isinstance(value, Path) else value


def parsers_of(record: type, *internal: str) -> dict[str, Parser]:
    """One for each field of a dataclass, but for those that users cannot give."""
    hints = get_type_hints(record, include_extras=True)
    return {name: functools.partial(convert, hints[name]) for name in hints if name not in internal}


def parse_table(
    parsers: Mapping[str, Parser], values: Mapping[str, object], name: Callable[[str], str]
) -> dict[str, Any]:
    """The values that are not None, by field. `name` spells a key as its source does."""
    parsed: dict[str, Any] = {}
    for key, value in values.items():
        if (field := key.replace("-", "_")) not in parsers:
            known = (known.replace("_", "-") for known in parsers)
            raise UsageError(f"{name(key)}: unknown setting. {suggest(key, known)}")
        try:
            parsed |= {} if value is None else {field: parsers[field](value)}
        except ValueError as error:
            raise UsageError(f"{name(key)} is {value!r}: {error}") from None
    return parsed
