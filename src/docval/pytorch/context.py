"""What all checks of one example share: where it is, what they patched, what they found."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, TypeVar, cast

from docval.core.config import Settings
from docval.core.model import Example, Finding, Level, Severity, Statement
from docval.pytorch import private

Place = tuple[str, int]
Locate = Callable[[str, int], Place | None]

T = TypeVar("T")

_ABSENT = object()


class Context:
    def __init__(
        self, example: Example, settings: Settings, namespace: dict[str, Any], locate: Locate
    ) -> None:
        self.namespace = namespace
        self.example = example
        self.settings = settings
        self.locate = locate
        #: The statement that is running, or that ran last.
        self.index = 0
        #: False while the code that runs is docval's, and after the example.
        self.active = False
        self.findings: list[Finding] = []
        self._shared: dict[object, object] = {}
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

    def statement_mentioning(self, *texts: str) -> Statement | None:
        """The first statement whose source or flags hold one of these."""
        statements = self.example.statements
        return next((s for s in statements for t in texts if t in s.source or t in s.flags), None)

    def mentions(self, *texts: str) -> bool:
        return self.statement_mentioning(*texts) is not None

    def shared(self, make: Callable[[Context], T]) -> T:
        """A recorder that several checks read. The first one to ask makes it."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast(T, self._shared[make])

    def place_of_frame(self, frame: FrameType) -> Place | None:
        return self.locate(frame.f_code.co_filename, frame.f_lineno)

    def place_of_caller(self, frame: FrameType | None) -> Place | None:
        """Where the example itself called into torch; None if a library did."""
        while frame and is_machinery(frame):
            frame = frame.f_back
        return self.place_of_frame(frame) if frame else None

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
        place = statement.path, statement.line
        self.add(Finding(code, severity, *place, message, detail, statement.source, hint))

    def blame(
        self,
        code: str,
        place: Place,
        involved: Iterable[Statement | None],
        message: str,
        detail: str = "",
        hint: str | None = None,
    ) -> None:
        """Record an error, unless a directive on one of the statements involved lowers it."""
        if (level := mildest_level(code, involved)) != "off":
            self.add(Finding(code, level, *place, message, detail, hint=hint))

    def add(self, finding: Finding) -> None:
        """Record a finding, once however often a loop repeats it."""
        if finding not in self.findings:
            self.findings.append(finding)

    def take_findings(self) -> tuple[Finding, ...]:
        findings, self.findings = self.findings, []
        return tuple(findings)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was, self.active = self.active, False
        try:
            yield
        finally:
            self.active = was

    @contextlib.contextmanager
    def bookkeeping(self) -> Iterator[None]:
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


def is_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("torch", "docval")


def mildest_level(code: str, statements: Iterable[Statement | None]) -> Level:
    """For a finding that involves several statements, any of which may carry the directive."""
    levels = {dict(statement.levels).get(code) for statement in statements if statement}
    return "off" if "off" in levels else "note" if "note" in levels else "error"
