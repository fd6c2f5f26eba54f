"""Sets up the experiments that tell random output from wrong output."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import functools
import random
import sys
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
def poisoned() -> Iterator[None]:
    """Fill uninitialised arrays, so that output which shows them changes."""
    with contextlib.ExitStack() as stack:

        def poison_torch() -> None:
            from docval.pytorch import runtime

            stack.enter_context(runtime.poisoned())

        stack.enter_context(when_imported("torch", poison_torch))
        stack.enter_context(when_imported("numpy", lambda: stack.enter_context(_poison_numpy())))
        yield


@contextlib.contextmanager
def draws_noticed() -> Iterator[Callable[[], bool]]:
    """Give a function that tells whether a global generator has moved since it last told."""
    states: dict[Callable[[], object], object] = {}

    def follow(read: Callable[[], object]) -> None:
        states[read] = read()

    def drew() -> bool:
        before = states.copy()
        states.update({read: read() for read in before})
        return states != before

    with contextlib.ExitStack() as stack:
        for name, read in _STATE_READERS.items():
            stack.enter_context(when_imported(name, functools.partial(follow, read)))
        yield drew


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


@contextlib.contextmanager
def _poison_numpy() -> Iterator[None]:
    numpy = sys.modules["numpy"]

    def filling(allocate: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(allocate)
        def filled(*arguments: Any, **options: Any) -> Any:
            array = allocate(*arguments, **options)
            if type(array) is numpy.ndarray and (kind := array.dtype.kind) in "fciub":
                array.fill(numpy.iinfo(array.dtype).max if kind in "iu" else numpy.nan)
                if kind == "b":
                    array.flat[::2] = False
            return array

        return filled

    originals = {name: getattr(numpy, name) for name in ("empty", "empty_like")}
    vars(numpy).update({name: filling(allocate) for name, allocate in originals.items()})
    try:
        yield
    finally:
        vars(numpy).update(originals)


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


def generator_states() -> dict[str, object]:
    """By module, for those that are loaded."""
    return {name: read() for name, read in _STATE_READERS.items() if name in sys.modules}


_STATE_READERS = {"random": random.getstate, "torch": _torch_state, "numpy.random": _numpy_state}
