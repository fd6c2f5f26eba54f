"""Notes which of the project's functions run, without slowing them or changing their code.

Python 3.12 has `sys.monitoring` for this. On 3.11 a trace function would slow all code, and
`torch.compile` would see instrumented bytecode, so there the interpreter's own counters are read.
"""

from __future__ import annotations

import ctypes
import gc
import inspect
import itertools
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CodeType
from typing import Any, Protocol

from docval.protocol.messages import Function


class _Probe(Protocol):
    def add(self, codes: Sequence[CodeType]) -> None: ...

    def take(self) -> list[CodeType]:
        """The code that has run since the last call."""


class _Monitor:
    """Hears of a function's first call, and of no other until the next `take`."""

    def __init__(self) -> None:
        self._monitoring: Any = vars(sys)["monitoring"]
        # Debuggers, coverage, profilers and optimisers have the other numbers.
        self._tool = 4
        self._monitoring.use_tool_id(self._tool, "docval")
        events = self._monitoring.events
        self._events = events.PY_START | events.PY_RESUME
        for event in (events.PY_START, events.PY_RESUME):
            self._monitoring.register_callback(self._tool, event, self._started)
        self._ran: list[CodeType] = []

    def add(self, codes: Sequence[CodeType]) -> None:
        for code in codes:
            self._monitoring.set_local_events(self._tool, code, self._events)

    def take(self) -> list[CodeType]:
        ran, self._ran = self._ran, []
        self.add(ran)
        return ran

    def _started(self, code: CodeType, offset: int) -> None:
        self._ran.append(code)
        self._monitoring.set_local_events(self._tool, code, 0)


class _WarmupCounters:
    """CPython 3.11 counts a code object's calls and loops up to zero, and then specialises it.

    This sets `co_warmup` far below zero, and looks whether it has moved. Code that is hot enough
    to reach zero stops counting, and is from then on always said to have run.
    """

    #: After the object's header, three pointers and `co_flags`.
    _OFFSET = 6 * ctypes.sizeof(ctypes.c_void_p) + ctypes.sizeof(ctypes.c_int)
    #: About -30,000. Both bytes are the same, whichever comes first in memory.
    _BYTE = 0x8A
    _START = int.from_bytes(bytes([_BYTE, _BYTE]), signed=True)

    def __init__(self) -> None:
        #: For each module: its code objects, what reads all their counters in one call into C, and
        #: what that gives while none has run.
        self._groups: list[tuple[list[CodeType], Callable[[], Any], tuple[int, ...]]] = []
        self._memory = memoryview((ctypes.c_char * (sys.maxsize - 1)).from_address(1))
        sample = compile("", "<docval>", "exec")
        before = self._counter(sample).value
        exec(sample, {})
        if (before, self._counter(sample).value) != (-8, -7):
            raise ValueError("this interpreter keeps its counters elsewhere")

    def add(self, codes: Sequence[CodeType]) -> None:
        if not (codes := sorted(codes, key=id)):
            return
        for code in codes:
            self._rewind(self._counter(code))
        gaps = (id(after) - id(before) - 2 for before, after in itertools.pairwise(codes))
        layout = struct.Struct("2B" + "".join(f"{gap}x2B" for gap in gaps))
        read = partial(layout.unpack_from, self._memory, id(codes[0]) + self._OFFSET - 1)
        self._groups.append((codes, read, (self._BYTE,) * (2 * len(codes))))

    def take(self) -> list[CodeType]:
        ran: list[CodeType] = []
        for codes, read, idle in self._groups:
            if (now := read()) != idle:
                moved = {index // 2 for index, byte in enumerate(now) if byte != self._BYTE}
                ran += (codes[index] for index in moved)
        for code in ran:
            self._rewind(self._counter(code))
        return ran

    def _counter(self, code: CodeType) -> ctypes.c_int16:
        return ctypes.c_int16.from_address(id(code) + self._OFFSET)

    def _rewind(self, counter: ctypes.c_int16) -> None:
        if counter.value:
            counter.value = self._START


def _new_probe() -> _Probe | None:
    if sys.implementation.name != "cpython":
        return None
    try:
        return _Monitor() if hasattr(sys, "monitoring") else _WarmupCounters()
    except ValueError:
        return None


class FunctionCoverage:
    """A nested function or a lambda counts as the outermost function that holds it."""

    def __init__(self, enabled: bool) -> None:
        self._probe = _new_probe() if enabled else None
        #: The code that has run since this was last cleared, each with that of its module.
        self.ran: list[tuple[CodeType, CodeType]] = []
        self._modules: dict[str, CodeType] = {}
        #: By the id of a code object, since equal ones may come from different files.
        self._functions: dict[int, tuple[CodeType, Function]] = {}
        self._inspected: set[int] = set()

    @property
    def is_complete(self) -> bool:
        return self._probe is not None

    def add_module(self, code: CodeType, file: str) -> None:
        """Call before the module's code runs."""
        self._modules[file] = code
        self.ran.append((code, code))
        if self._probe:
            found = {id(inner): (inner, (file, name)) for inner, name in _functions_in(code)}
            self._functions |= found
            self._probe.add([inner for inner, _ in found.values()])

    def add_inspection(self, function: object) -> None:
        """Count a function as run, because something looked at its code."""
        # Asking for `__code__` here would be reported as another look.
        held = gc.get_referents(function) if self._functions else ()
        self._inspected.update(id(code) for code in held if id(code) in self._functions)

    def give_up(self) -> None:
        """From now on, any function may have run unseen."""
        self._probe = None

    def take(self) -> frozenset[Function] | None:
        """The functions that have run since the last call; None where that is not known."""
        inspected, self._inspected = self._inspected, set()
        if not self._probe:
            return None
        ran = [self._functions[key] for key in {*map(id, self._probe.take()), *inspected}]
        self.ran += ((code, self._modules[file]) for code, (file, _) in ran)
        return frozenset(function for _, function in ran)


def _functions_in(
    code: CodeType, prefix: str = "", outermost: str | None = None
) -> Iterator[tuple[CodeType, str]]:
    """Each code object in a function, with that function's name as `cache.edits` gives it."""
    for inner in code.co_consts:
        if not isinstance(inner, CodeType):
            continue
        if not outermost and inner.co_name.startswith("<"):  # A lambda, or type parameters.
            yield from _functions_in(inner, prefix)
        elif not outermost and not inner.co_flags & inspect.CO_OPTIMIZED:  # A class's body.
            yield from _functions_in(inner, f"{prefix}{inner.co_name}.")
        else:
            name = outermost or prefix + inner.co_name
            yield inner, name
            yield from _functions_in(inner, outermost=name)
