"""Seeds the generators, notices draws, and puts the documented values into random ones."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import functools
import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from docval.core.model import Printed
from docval.worker.console import shown_expressions
from docval.worker.importing import when_imported


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed each library now, or when it is imported inside the block."""

    def seed_torch() -> None:
        from docval.pytorch import runtime

        runtime.seed(seed)

    def seed_numpy() -> None:
        sys.modules["numpy.random"].seed(seed % 2**32)

    random.seed(seed)
    with when_imported("torch", seed_torch), when_imported("numpy.random", seed_numpy):
        yield


@contextlib.contextmanager
def rewound() -> Iterator[None]:
    """Take back the draws of the block."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        if numpy_random := sys.modules.get("numpy.random"):
            stack.callback(numpy_random.set_state, numpy_random.get_state())
        if "torch" in sys.modules:
            from docval.pytorch import runtime

            stack.callback(runtime.saved_generators())
        yield


@contextlib.contextmanager
def draws_noticed() -> Iterator[Callable[[], int]]:
    """Give a function for a digest of the generators that moved since its last call, or 0."""
    states: dict[Callable[[], object], object] = {}

    def follow(read: Callable[[], object]) -> None:
        states[read] = read()

    def moved() -> int:
        before = states.copy()
        states.update({read: read() for read in before})
        changed = [state for read, state in states.items() if state != before[read]]
        return zlib.crc32(pickle.dumps(changed)) | 1 if changed else 0

    with contextlib.ExitStack() as stack:
        for name, read in _STATE_READERS.items():
            stack.enter_context(when_imported(name, functools.partial(follow, read)))
        yield moved


def _torch_state() -> object:
    from docval.pytorch import runtime

    return runtime.generator_state()


def _numpy_state() -> object:
    numpy_random = sys.modules["numpy.random"]
    generator = getattr(numpy_random, "get_bit_generator", lambda: None)()
    if generator is not None and type(generator) is numpy_random.MT19937:
        # Its 624 words and its position. `get_state` copies them one by one, which is slow.
        return ctypes.string_at(generator.ctypes.state_address, 625 * 4)
    state = numpy_random.get_state(legacy=False)
    parts = (state["has_gauss"], *state["state"].values())
    return [part.tobytes() if hasattr(part, "tobytes") else part for part in parts]


def overwrite(value: object, arrays: tuple[Printed | None, ...]) -> None:
    """Put what the docs print into the tensors and arrays of a value."""
    for array, printed in zip(_arrays_in(value, set()), arrays, strict=False):
        # Some cannot be written to. Their output then still varies, and is judged by structure.
        with contextlib.suppress(Exception):
            if printed is None:
                continue
            if _is(array, "torch", "Tensor"):
                from docval.pytorch import runtime

                runtime.overwrite(array, printed)
            elif array.shape == printed.shape:
                array.flat[:] = printed.values


def _is(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _arrays_in(value: object, seen: set[int]) -> Iterator[Any]:
    if _is(value, "torch", "Tensor") or _is(value, "numpy", "ndarray"):
        yield value
    elif isinstance(value, Mapping | list | tuple) and id(value) not in seen:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays_in(item, seen | {id(value)})


def rebind(node: ast.stmt, namespace: dict[str, Any], arrays: tuple[Printed | None, ...]) -> None:
    """Where a statement shows one name that holds a Python number, give it the printed one."""
    shown = shown_expressions(node)
    if len(shown) == len(arrays) == 1 and isinstance(shown[0], ast.Name) and arrays[0]:
        value = namespace.get(shown[0].id)
        if isinstance(value, int | float | complex) and arrays[0].shape == ():
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                namespace[shown[0].id] = type(value)(arrays[0].values[0])  # type: ignore[arg-type]


_STATE_READERS = {"random": random.getstate, "torch": _torch_state, "numpy.random": _numpy_state}
