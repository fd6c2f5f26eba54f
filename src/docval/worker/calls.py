"""Records the sizes that go into and come out of the object which a `Shape` section documents.

A profile hook sees the calls, so the object itself is left as it is.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from docval.core.sections import RESULT, Call, Reference, Sizes

_MOST_CALLS = 20


class Calls:
    def __init__(self, reference: Reference) -> None:
        module, _, qualname = reference.target.partition(":")
        self._owner: Any = sys.modules.get(module)
        for name in qualname.split("."):
            self._owner = inspect.getattr_static(self._owner, name, None)
        function = inspect.getattr_static(self._owner, reference.method, self._owner)
        self._function = getattr(function, "__func__", function)
        self._code: Any = self._function.__code__ if inspect.isfunction(self._function) else None
        self._seen: dict[Call, None] = {}
        #: The call in progress, with the sizes of its arguments. Calls inside it do not count.
        self._open: tuple[FrameType, dict[str, Sizes | None]] | None = None
        self._earlier: Any = None
        if "torch" in sys.modules:
            from docval.pytorch import private

            private.never_compile(Calls._hear, callees=True)

    @contextlib.contextmanager
    def recorded(self) -> Iterator[None]:
        self._earlier = sys.getprofile()
        # A profiler that is written in C cannot be called on, or put back.
        if not self._code or not (self._earlier is None or callable(self._earlier)):
            yield
            return
        sys.setprofile(self._hear)
        try:
            yield
        finally:
            if sys.getprofile() == self._hear:
                sys.setprofile(self._earlier)
            self._open = None

    def take(self) -> tuple[Call, ...]:
        """The distinct calls since this was last asked."""
        calls, self._seen = tuple(self._seen), {}
        return calls

    def _hear(self, frame: FrameType, event: str, value: object) -> None:
        if self._earlier:
            self._earlier(frame, event, value)
        if frame.f_code is self._code and len(self._seen) < _MOST_CALLS:
            with contextlib.suppress(Exception):  # The example must not suffer from ours.
                if event == "call" and not self._open:
                    self._enter(frame)
                elif event == "return" and self._open and self._open[0] is frame:
                    self._leave(self._open[1], value)

    def _enter(self, frame: FrameType) -> None:
        names, rest, keywords, values = inspect.getargvalues(frame)
        # All that one decorator wraps share its code, and differ in their closures.
        cells = zip(self._code.co_freevars, self._function.__closure__ or (), strict=True)
        if any(values[name] is not cell.cell_contents for name, cell in cells):
            return
        count = self._code.co_argcount
        positional = [*(values[name] for name in names[:count]), *values.get(rest or "", ())]
        named = {name: values[name] for name in names[count:]} | values.get(keywords or "", {})
        if inspect.isclass(self._owner) and type(positional[0]) is not self._owner:
            return
        arguments = inspect.signature(self._function).bind(*positional, **named).arguments
        self._open = frame, {name: _sizes(value) for name, value in arguments.items()}

    def _leave(self, sizes: dict[str, Sizes | None], result: Any) -> None:
        self._open = None
        if result is not None:  # A call that raises ends with None too.
            sizes[RESULT] = _sizes(result)
            items = result[:9] if issubclass(type(result), tuple) else ()
            sizes |= {f"{RESULT}{n}": _sizes(item) for n, item in enumerate(items, 1)}
            self._seen[Call(tuple((n, it) for n, it in sizes.items() if it is not None))] = None


def _sizes(value: Any) -> Sizes | None:
    """The shape of a tensor or a NumPy array."""
    if (numpy := sys.modules.get("numpy")) and type(value) is numpy.ndarray:
        return tuple(value.shape)
    if (torch := sys.modules.get("torch")) and issubclass(type(value), torch.Tensor):
        from docval.pytorch import private

        with private.hidden():
            if not value.is_nested and all(type(size) is int for size in value.shape):
                return tuple(value.shape)
    return None
