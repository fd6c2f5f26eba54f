"""What all observers of one example share: where it is, what they patched, what they found."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from docval.core.config import Settings
from docval.core.model import Example, Finding, Level, Severity, Statement
from docval.pytorch import private

Place = tuple[str, int]
Locate = Callable[[str, int], Place | None]

_ABSENT = object()


class Watch:
    def __init__(self, example: Example, settings: Settings, locate: Locate) -> None:
        self.example = example
        self.settings = settings
        self.locate = locate
        #: The statement that is running, or that ran last.
        self.index = 0
        #: False while the code that runs is docval's, and after the example.
        self.active = False
        self.findings: list[Finding] = []
        self._patches: list[tuple[object, str, object]] = []

    @property
    def statement(self) -> Statement:
        return self.example.statements[self.index]

    def wants(self, code: str) -> bool:
        """Whether a check is on for any statement."""
        return self.settings.checks.get(code) != "off" or any(
            dict(statement.levels).get(code, "off") != "off"
            for statement in self.example.statements
        )

    def mentions(self, text: str) -> bool:
        return any(text in statement.source for statement in self.example.statements)

    def place_of_frame(self, frame: FrameType) -> Place | None:
        return self.locate(frame.f_code.co_filename, frame.f_lineno)

    def place_of_function(self, function: object) -> Place | None:
        while isinstance(function, functools.partial):
            function = function.func
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        return self.locate(code.co_filename, code.co_firstlineno) if code else None

    def statement_at(self, place: Place | None) -> Statement | None:
        for statement in reversed(self.example.statements if place else ()):
            last = statement.line + statement.source.count("\n")
            if place and statement.path == place[0] and statement.line <= place[1] <= last:
                return statement
        return None

    def report(
        self,
        code: str,
        severity: Severity,
        statement: Statement,
        message: str,
        detail: str = "",
        hint: str | None = None,
    ) -> None:
        """Record a finding, once however often a loop repeats it."""
        place = statement.path, statement.line
        finding = Finding(code, severity, *place, message, detail, statement.source, hint)
        if finding not in self.findings:
            self.findings.append(finding)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was, self.active = self.active, False
        try:
            yield
        finally:
            self.active = was

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For bookkeeping in mid-statement, which the example must neither see nor suffer from."""
        with self.paused(), private.hidden(), contextlib.suppress(Exception):
            yield

    def patch(self, owner: Any, name: str, value: object) -> None:
        self._patches.append((owner, name, vars(owner).get(name, _ABSENT)))
        setattr(owner, name, value)

    def unpatch(self) -> None:
        while self._patches:
            owner, name, original = self._patches.pop()
            if original is not _ABSENT:
                setattr(owner, name, original)
            elif name in vars(owner):
                delattr(owner, name)


def mildest_level(code: str, statements: Iterable[Statement | None]) -> Level:
    """For a finding that involves several statements, any of which may carry the directive."""
    levels = {dict(statement.levels).get(code) for statement in statements if statement}
    return "off" if "off" in levels else "note" if "note" in levels else "error"
