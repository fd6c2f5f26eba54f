"""Puts back the global state that an example changes in pytest's process."""

from __future__ import annotations

import contextlib
import decimal
import os
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial

from docval.core.model import Example
from docval.core.python_text import imported_modules
from docval.worker.importing import when_imported

Undo = Callable[[], object]


@contextlib.contextmanager
def settings_restored(example: Example) -> Iterator[None]:
    """Undo what the example sets. What a library sets on import stays: that happens once."""
    steps = list(_settings())

    def start_anew() -> None:
        steps[:] = _settings()

    def add_library() -> None:
        steps.extend(list(_settings())[len(steps) :])

    named = {name for s in example.statements for name in imported_modules(s.source)}
    with contextlib.ExitStack() as stack:
        for name in (named | {"torch", "numpy"}) - sys.modules.keys():
            stack.enter_context(when_imported(name, start_anew if name in named else add_library))
        try:
            yield
        finally:
            for undo in steps:
                undo()


def _settings() -> Iterator[Undo]:
    yield partial(_set_environment, dict(os.environ))
    yield partial(decimal.setcontext, decimal.getcontext().copy())
    yield partial(sys.setrecursionlimit, sys.getrecursionlimit())
    if hasattr(numpy := sys.modules.get("numpy"), "set_printoptions"):
        assert numpy
        yield partial(numpy.set_printoptions, **numpy.get_printoptions())
        yield partial(numpy.seterr, **numpy.geterr())
    if hasattr(sys.modules.get("torch"), "is_grad_enabled"):
        from docval.pytorch import state

        yield partial(state.restore, state.snapshot())


def _set_environment(variables: dict[str, str]) -> None:
    if variables != dict(os.environ):
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)


def save_generators() -> Undo:
    """Gives the function that puts the global random generators back as they are now."""
    steps: list[Undo] = [partial(random.setstate, random.getstate())]
    if numpy_random := sys.modules.get("numpy.random"):
        steps.append(partial(numpy_random.set_state, numpy_random.get_state(legacy=False)))
    if torch := sys.modules.get("torch"):
        steps.append(partial(torch.set_rng_state, torch.get_rng_state()))
    return lambda: [undo() for undo in steps]
