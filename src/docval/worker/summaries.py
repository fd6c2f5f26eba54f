"""Summarises an object as a few `Value`s, without running any code of the object's own.

So types are asked with `type`, and containers are read with the methods of the built-in type.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import random
import re
import sys
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from types import GetSetDescriptorType
from typing import Any

from docval.core.transient import IN_BUILD_OUTPUT, without_transients
from docval.core.values import FIGURE, PRINTED, STRIDE, Value

#: Those of most attributes. A `Module` has dozens.
_PLAIN = (type(None), bool, int, float, str, dict, OrderedDict, set)
_FEW = 4
_MOST_NUMBERS, _MOST_ITEMS, _MOST_PARTS, _MOST_WORDS = 1024, 32, 8, 200
#: Anything larger counts as not finite, so that sums of squares stay finite.
_HUGE = 1e140
_NUMBER = re.compile(r"(?<![\w.])-?(\d+)(?:\.(\d*))?(?:e([-+]?\d{1,3}))?(?!\w)")
_FRACTION = re.compile(r"-?\d+\.\d*(?:e[-+]?\d+)?")
#: Fixed weights of mean 0 and variance 1. Only `random()` is the same in all versions of Python.
_WEIGHTS = [
    [(draw() - 0.5) * 12**0.5 for _ in range(2 * _MOST_NUMBERS)]
    for draw in (random.Random(1).random, random.Random(2).random)
]


def is_a(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and issubclass(type(value), kind)


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return is_a(value, "torch", "Tensor") or (numpy is not None and type(value) is numpy.ndarray)


@functools.cache
def tensors() -> Any:
    from docval.pytorch import values

    return values


def summarise(name: str, value: Any, depth: int = 2) -> Iterator[Value]:
    """The object itself, and then the arrays in it, to `depth` levels."""
    kind = type(value).__name__
    if is_a(value, "torch", "Tensor"):
        if not tensors().is_readable(value):
            yield Value(name, kind)
            return
        yield _Sample([value]).value(name, kind, *tensors().structure(value))
        if depth and (grad := tensors().gradient(value)) is not None:
            yield from summarise(f"{name}.grad", grad, 0)
    elif is_array(value):
        yield _Sample([value]).value(name, kind, value.shape, value.dtype.name)
    elif (items := _items(value)) is not None:
        length = next(base for base in (list, tuple, dict) if issubclass(type(value), base)).__len__
        if depth and len(items) <= _MOST_PARTS and any(is_array(item) for _, item in items):
            yield Value(name, kind, (length(value),))
            for key, item in items:
                yield from summarise(f"{name}[{key!r}]", item, depth - 1)
        else:
            yield _Sample([value]).value(name, kind, (length(value),))
    else:
        if is_a(value, "torch.nn", "Module"):
            yield from _module(name, value)
        else:
            yield _Sample([value]).value(name, kind)
        items = [it for it in attributes(value).items() if type(it[1]) not in _PLAIN]
        arrays = ((key, item) for key, item in items if is_array(item))
        for key, item in itertools.islice(arrays, _MOST_PARTS if depth else 0):
            yield from summarise(f"{name}.{key}", item, 0)


def _module(name: str, module: Any) -> Iterator[Value]:
    parameters, buffers = tensors().tensors_of(module)
    count = sum(map(tensors().size, parameters))
    yield _Sample(parameters + buffers).value(name, type(module).__name__, (count,))
    if gradients := [grad for grad in map(tensors().gradient, parameters) if grad is not None]:
        yield _Sample(gradients).value(f"{name}.grad", "gradients", (len(gradients),))


def printed(text: str) -> Value:
    """Its numbers count as numbers, so that a last digit may round the other way."""
    text, sample = _lasting(text), _Sample([])
    for match in _NUMBER.finditer(text):
        if len(match[1]) <= 7:  # A longer one is an id, or a secret.
            sample.numbers.append(float(match[0]))
        if match[2]:
            sample.unit = max(sample.unit, 10.0 ** min(int(match[3] or 0) - len(match[2]), 99))
    sample.words = _NUMBER.sub("#", text).split()
    return sample.value(PRINTED, "text")


def figure() -> Value | None:
    """The data that matplotlib's current figure shows. Nothing is rendered."""
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    if not helpers or not (manager := helpers.Gcf.get_active()):
        return None
    data: list[Any] = []
    for axes in _spread(manager.canvas.figure.axes, _MOST_PARTS):
        for artist in _spread(attributes(axes).get("_children", ()), _MOST_ITEMS):
            state = attributes(artist)  # Its getters would fill caches and convert units.
            drawn = (state.get(key) for key in ("_xorig", "_yorig", "_A", "_offsets", "_height"))
            data += [_unmasked(part) for part in drawn if part is not None]
    return _Sample(data).value(FIGURE, "plotted data") if data else None


def _unmasked(value: object) -> object:
    return sys.modules["numpy"].asarray(value) if is_a(value, "numpy.ma", "MaskedArray") else value


def attributes(value: object) -> dict[str, Any]:
    """An object's `__dict__`, unless a property stands in its place."""
    for kind in type(value).__mro__:
        if (found := vars(kind).get("__dict__")) is not None:
            state = found.__get__(value) if type(found) is GetSetDescriptorType else None
            return state if type(state) is dict else {}
    return {}


def _items(value: Any) -> list[tuple[int | str, Any]] | None:
    """Some items of a list, tuple or dict, each with its key or position."""
    if issubclass(type(value), dict):
        pairs = list(itertools.islice(dict.items(value), _MOST_ITEMS))
        if all(type(key) is str and len(key) <= 40 for key, _ in pairs):
            return sorted(pairs, key=operator.itemgetter(0))
        return list(enumerate(item for _, item in pairs))
    for base in (list, tuple):
        if issubclass(type(value), base):
            positions = _spread(range(base.__len__(value)), _MOST_ITEMS)
            return [(position, base.__getitem__(value, position)) for position in positions]
    return None


def _spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    """Evenly from the first to the last."""
    if len(items) <= most:
        return items
    return [items[step * (len(items) - 1) // max(most - 1, 1)] for step in range(most)]


def _lasting(text: str) -> str:
    """The first and last words, without the times, addresses and folders among them."""
    half = _MOST_WORDS // 2
    words = text.split(maxsplit=_MOST_WORDS)
    if len(words) > _MOST_WORDS:
        words = words[:half] + text.rsplit(maxsplit=half)[1:]
    return without_transients(IN_BUILD_OUTPUT.sub(" ", " ".join(word[:200] for word in words)))


class _Sample:
    """The numbers and words in some objects, within fixed bounds."""

    def __init__(self, objects: Sequence[Any]) -> None:
        self.numbers: list[Any] = []
        self.words: list[str] = []
        self.unit = 0.0
        self._add_all(objects, _MOST_NUMBERS, depth=4)

    def _add_all(self, objects: Sequence[Any], room: int, depth: int) -> None:
        chosen = _spread(objects, min(room, _MOST_ITEMS))
        for value in chosen:
            self._add(value, room // len(chosen), depth)

    def _add(self, value: Any, room: int, depth: int) -> None:
        kind = type(value)
        if kind is float or kind is int or kind is bool or kind is complex:
            self.numbers.append(value)
        elif is_a(value, "torch", "Tensor"):
            self.numbers += tensors().sample(value, room)
        elif is_array(value) or is_a(value, "numpy", "generic"):
            numpy = sys.modules["numpy"]
            if (array := numpy.asarray(value)).dtype.char in "?bBhHiIlLqQefdFD":
                places = numpy.arange(room) * STRIDE % array.size if array.size > room else ...
                self.numbers += array.flat[places].tolist()
        elif kind is str:
            self.words.append(_FRACTION.sub("#", _lasting(value[:100_000])))
        elif is_a(value, "torch", "dtype"):
            self.words.append(str(value))
        elif is_a(value, "enum", "Enum"):
            self._add(attributes(value).get("_name_"), room, depth)
        elif depth and (items := _items(value)):
            self._add_all([item for _, item in items], room, depth - 1)

    def value(
        self,
        name: str,
        kind: str,
        shape: tuple[int, ...] | None = None,
        dtype: str = "",
        grad_fn: str = "",
    ) -> Value:
        numbers, words = self.numbers, self.words
        try:
            plain = math.hypot(*numbers) < _HUGE
        except (TypeError, OverflowError):
            plain = False
        if not plain:
            parts = [p for z in numbers for p in ((z.real, z.imag) if type(z) is complex else (z,))]
            numbers = [part if abs(part) < _HUGE else 0 for part in parts]
            odd = ((i, part) for i, part in enumerate(parts) if not abs(part) < _HUGE)
            words = [*words, *(f"{i} {part > 0} {part < 0}" for i, part in odd)]
        checksum = zlib.crc32("".join(words).encode(errors="replace")) & 0xFFFF
        few = len(numbers) <= _FEW
        exact, moments = (_rounded(numbers), ()) if few else ((), _rounded(_moments(numbers)))
        return Value(name, kind, shape, dtype, grad_fn, exact, moments, self.unit, checksum)


def _moments(numbers: list[float]) -> list[float]:
    """Each moves by about as much as the typical element does."""
    count = len(numbers)
    mean = sum(numbers) / count
    deviation = math.dist(numbers, [mean] * count) / count**0.5
    sums = (sum(map(operator.mul, numbers, weights)) / count**0.5 for weights in _WEIGHTS)
    return [mean, deviation, *sums]


def _rounded(numbers: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(f"{x:.7g}" if isinstance(x, float) else x) for x in numbers)
