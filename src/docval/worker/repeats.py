"""Copies the arguments of a call, and repeats it with each option that the docs offer."""

from __future__ import annotations

import pickle
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from docval.core import signatures
from docval.core.sections import Choices, Rejection

#: The pickled arguments and keywords of a function, a constructor, or the instance that it made.
Step = bytes

_SCALARS = (bool, int, float, complex, str, type(None))
_MOST_ELEMENTS = 1 << 16
_MOST_ITEMS = 32
_MADE_UP = "docval_made_this_up"


def copied(args: Sequence[object], kwargs: dict[str, object]) -> Step | None:
    """None unless all is small, plain data. Copying anything else would run code of its own."""
    try:
        return pickle.dumps((_plain(tuple(args)), _plain(kwargs)))
    except (TypeError, RecursionError, pickle.PicklingError):
        return None


def _plain(value: Any) -> object:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is dict and len(value) <= _MOST_ITEMS:
        return {_plain(key): _plain(item) for key, item in value.items()}
    if kind in (tuple, list) and len(value) <= _MOST_ITEMS:
        return kind(map(_plain, value))
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return tuple.__new__(kind, map(_plain, value))
    if (numpy := sys.modules.get("numpy")) and kind is numpy.ndarray:
        if value.size <= _MOST_ELEMENTS and not value.dtype.hasobject:
            return value
    elif kind.__module__.partition(".")[0] == "torch":
        from docval.pytorch.copies import plain_copy

        return plain_copy(value, _MOST_ELEMENTS)
    raise TypeError(kind)


def apply_again(target: str, step: str) -> None:
    """Apply the `autograd.Function` at `module:qualname` to a step in hexadecimal."""
    args, kwargs = pickle.loads(bytes.fromhex(step))
    pkgutil.resolve_name(target).apply(*args, **kwargs)


def rejections(
    owner: Any, choices: Sequence[Choices], repeats: Sequence[Sequence[Step]]
) -> Iterator[Rejection]:
    """The options that every call which can be repeated rejects."""
    for choice in choices:
        name = choice.parameter
        # The error of a made-up option tells "unknown" from "does not suit these arguments".
        unknown = {
            index: error
            for index, steps in enumerate(repeats)
            if not _error(owner, steps) and (error := _error(owner, steps, name, _MADE_UP))
            if _MADE_UP in error or name in error
        }
        for option in choice.options if unknown else ():
            errors = [error.replace(_MADE_UP, option) for error in unknown.values()]
            if [_error(owner, repeats[index], name, option) for index in unknown] == errors:
                yield Rejection(name, option, errors[0])


def _error(owner: Any, steps: Sequence[Step], name: str = "", option: str = "") -> str | None:
    try:
        for is_instance, step in enumerate(steps):
            args, kwargs = pickle.loads(step)
            function = getattr(owner, "forward", owner) if is_instance else owner
            bound = signatures.signature(function).bind(*args, **kwargs)
            if name in bound.signature.parameters:
                bound.arguments[name] = option
            owner = owner(*bound.args, **bound.kwargs)
    except Exception as error:
        return f"{type(error).__name__}: {error}".strip().partition("\n")[0]
    return None
