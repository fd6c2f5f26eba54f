"""What a check is: it starts, wraps each statement, and finishes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from docval.core.model import GradientCheck, Severity, Statement
from docval.pytorch.context import Context


@dataclass(frozen=True)
class SelfTest:
    """An example with a known fault. A check that misses it cannot see on this torch."""

    #: The test is run for examples whose source holds one of these.
    signs: tuple[str, ...]
    #: Statements that may use `torch`, and define ops in the namespace `SELF_TEST`.
    source: str
    #: The part of the check that it proves, such as "for custom ops"; empty for the whole.
    part: str = ""
    #: Of the finding that it must give.
    severity: Severity = "error"
    flags: frozenset[str] = frozenset()


class Check:
    """Observes one example, and reports through its context."""

    #: The finding codes that it gives. The first is its name.
    codes: ClassVar[tuple[str, ...]]
    self_tests: ClassVar[tuple[SelfTest, ...]]

    def __init__(self, context: Context) -> None:
        self._context = context

    def applies(self) -> bool:
        """Whether the example can need this check."""
        return True

    def sees_libraries(self) -> bool:
        """Whether it also judges imported code, of which the example's source shows no sign."""
        return False

    def start(self) -> None:
        """Called before the first statement. What `Context.patch` sets is undone after the last."""

    def statement(self, statement: Statement) -> contextlib.AbstractContextManager[object]:
        """Entered around each statement."""
        return contextlib.nullcontext()

    def finish(self) -> Iterator[GradientCheck]:
        """Called after the last statement; only here may the example's code be run again.

        Findings are sent at each `yield`, so that a later crash does not lose them.
        """
        yield from ()
