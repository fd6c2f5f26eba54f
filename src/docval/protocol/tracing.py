"""Builds a trace from a run's events, and keeps the run's clock."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import replace
from typing import Literal

from docval.core.config import Settings
from docval.core.gaps import Gap
from docval.core.machine import show_size
from docval.core.model import (
    Example,
    Finding,
    GradientCheck,
    Graph,
    Interruption,
    Observation,
    Trace,
)
from docval.core.overrides import settings_of
from docval.core.sections import Usage
from docval.protocol import ranks
from docval.protocol.messages import Drawn, Facts, Forked, Inputs, Joined, Ready, Withheld

#: Imports and our own checks get at least this long, however short the examples' limit is.
_LEAST_SECONDS = 10.0


def import_limit(settings: Settings) -> float:
    return max(settings.timeout, _LEAST_SECONDS)


class Tracer:
    def __init__(self, example: Example, settings: Settings, fresh: bool) -> None:
        self._example = example
        self._settings = settings_of(example, settings)
        self._fresh = fresh
        self._observations: list[Observation] = []
        self._findings: list[Finding] = []
        self._gradients: dict[tuple[str, int], GradientCheck] = {}
        self._graphs: list[Graph] = []
        self._usage = Usage()
        self._phase = "preparing"
        self._withheld: int | None = None
        #: Where the latest fork began: the number of observations, and what had been withheld.
        self._fork: tuple[int, int | None] = 0, None
        self._forks: list[Trace] = []
        self.inputs_of_forks = Inputs()
        self._distributed = not settings.dialect_rules.is_peer and ranks.is_distributed(example)
        self._start = self._last_event = time.monotonic()
        # Time under a `TIMEOUT(...)` is not charged to the statements outside it.
        self._spent: Counter[object] = Counter()

    def receive(self, event: object) -> None:
        now = time.monotonic()
        self._spent[self._account] += now - self._last_event  # type: ignore[assignment]
        self._last_event = now
        match event:
            case Observation():
                self._observations.append(event)
            case Usage():
                self._usage = event
            case Ready():
                self._phase = "running"
            case Withheld() if self._withheld is None:
                self._withheld = len(self._observations)
            case Forked():
                self._fork = len(self._observations), self._withheld
            case Joined(inputs):
                self._forks.append(replace(self.trace(), forks=()))
                self.inputs_of_forks |= inputs
                count, self._withheld = self._fork
                del self._observations[count:]
            case Drawn(graph):
                self._graphs.append(graph)
            case Facts(findings, gradients):
                self._phase = "checking"
                self._findings += findings
                self._gradients.update({(check.name, check.line): check for check in gradients})

    @property
    def index(self) -> int | None:
        """The statement that is running, or the last one."""
        last = len(self._example.statements) - 1
        return (
            None if self._phase == "preparing" or last < 0 else min(len(self._observations), last)
        )

    @property
    def limit(self) -> float:
        if self._phase != "running" or self.index is None:
            return import_limit(self._settings)
        is_long = self._example.policy.long_running and not self._example.policy.in_kernel
        default = self._settings.gallery_timeout if is_long else self._settings.timeout
        return self._example.statements[self.index].timeout or default

    @property
    def deadline(self) -> float:
        return self._last_event + self.limit - self._spent[self._account]

    @property
    def _account(self) -> object:
        """What the time now passing is charged to."""
        cell = None if self.index is None else self._example.statements[self.index].cell
        return self._phase, self.limit, cell

    @property
    def may_wait_for_peers(self) -> bool:
        if not self._distributed or self._phase != "running" or self.index is None:
            return False
        return ranks.may_wait_for_peers(self._example.statements[self.index])

    def skip_rest(self, gap: Gap) -> None:
        rest = len(self._example.statements) - len(self._observations)
        self._observations += [Observation(skipped=gap)] * rest

    def exceeded(self, code: Literal["timeout", "output-limit"]) -> Interruption:
        if code == "timeout":
            return Interruption(code, self.index, f"did not finish within {self.limit:g} s")
        message = f"printed more than {show_size(self._settings.max_output)}"
        return Interruption(code, self.index, message)

    def trace(self, interruption: Interruption | None = None) -> Trace:
        gradients = tuple(self._gradients.values())
        if interruption and self._phase == "checking":  # Our check's fault, not the example's.
            reason = f"undecided: the check {interruption.message}"
            gradients = tuple(
                replace(check, reason=reason) if check.verdict == "unchecked" else check
                for check in gradients
            )
            interruption = None
        elif interruption:
            interruption = replace(interruption, index=self.index)
        return Trace(
            tuple(self._observations[: interruption.index or 0 if interruption else None]),
            self._fresh,
            interruption,
            tuple(self._findings),
            gradients,
            tuple(self._graphs),
            time.monotonic() - self._start,
            self._withheld,
            usage=self._usage,
            forks=tuple(self._forks),
        )
