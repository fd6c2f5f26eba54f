"""Runs the table of checks around one example, without changing what the example does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from docval.core.config import Settings
from docval.core.model import Example
from docval.protocol.messages import Facts
from docval.pytorch import self_test
from docval.pytorch.check import Check
from docval.pytorch.checks import CHECKS
from docval.pytorch.context import Context, Locate


class Observers:
    def __init__(
        self, example: Example, settings: Settings, namespace: dict[str, Any], locate: Locate
    ) -> None:
        self._context = Context(example, settings, namespace, locate)
        self._checks: list[Check] = []

    def start(self) -> None:
        context = self._context
        wanted = (row(context) for row in CHECKS if any(map(context.wants, row.codes)))
        if context.example.statements:
            self._checks = [check for check in wanted if check.applies() and self._sees(check)]
        for check in self._checks:
            check.start()
        # torch may have been imported in mid-statement.
        context.active = True

    def _sees(self, check: Check) -> bool:
        """Run the self-tests that bear on the example, and report each one that fails."""
        context = self._context
        for test in check.self_tests:
            statement = context.statement_mentioning(*test.signs)
            if not test.part and check.sees_libraries():
                statement = statement or context.example.statements[0]
            if statement and not self_test.passes(type(check), test, context.settings):
                name = f"the {check.codes[0]} check {test.part}".rstrip()
                message = f"{name} is unavailable on torch {torch.__version__}"
                hint = "A newer docval may know this torch."
                context.report("unavailable", "note", statement, message, hint=hint)
                if not test.part:
                    return False
        return True

    def stop(self) -> None:
        self._context.active = False
        self._context.unpatch()

    @contextlib.contextmanager
    def statement(self, index: int) -> Iterator[None]:
        self._context.index = index
        with contextlib.ExitStack() as stack:
            for check in self._checks:
                stack.enter_context(check.statement(self._context.statement))
            yield

    def paused(self) -> contextlib.AbstractContextManager[None]:
        return self._context.paused()

    def finish(self) -> Iterator[Facts]:
        """What the checks found, piece by piece: a replay may hang or crash."""
        context = self._context
        context.active = False
        for check in self._checks:
            if context.findings:
                yield Facts(context.take_findings())
            for verdict in check.finish():
                yield Facts(context.take_findings(), (verdict,))
        yield Facts(context.take_findings())
