"""Collects the code of an example that did not run, and checks it once the example has ended.

Looking up an attribute may import a module, which the example must not notice.
"""

from __future__ import annotations

import ast
import contextlib
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from docval.core.flow import names_of
from docval.core.gaps import Need
from docval.core.model import Finding, Observation, Statement
from docval.gaps.ledger import Ledger
from docval.sources.code.lexer import parse
from docval.worker.interfaces import Instance, instance_from, misuses
from docval.worker.script import Script
from docval.worker.sites import is_code


class UnrunCode:
    def __init__(self, statements: Sequence[Statement], namespace: Mapping[str, object]) -> None:
        self._statements, self._namespace = statements, namespace
        #: Each statement to check, with what its names stood for.
        self._pending: list[tuple[Statement, dict[str, object]]] = []
        #: For each variable: the index of the last statement that bound it.
        self._binders: dict[str, int] = {}
        self._count = 0
        #: What skipped statements would have made.
        self._skipped: dict[str, tuple[int, Instance]] = {}
        #: The statements that were skipped, raised, or may have given a stand-in.
        self._unsure: set[int] = set()
        #: The variables that a skipped call was handed, and may have given new methods.
        self._handed: set[str] = set()
        #: The places at which the run itself raised.
        self._met: set[tuple[str, int] | None] = set()

    def met(self, error: BaseException, script: Script) -> None:
        """Note an error of the run, which is then not reported a second time."""
        if isinstance(error, AttributeError | TypeError | ImportError):
            frames = traceback.walk_tb(error.__traceback__)
            self._met.update(
                script.locate(frame.f_code.co_filename, line) for frame, line in frames
            )

    def note(self, index: int, seen: Observation, ledger: Ledger) -> None:
        statement, gap = self._statements[index], seen.skipped
        names = names_of(statement.source)
        if gap or seen.raised or ledger.reaching():
            self._unsure.add(index)
        self._handed |= names.passed if gap else set()
        # Without a colon, a statement has no body or branch that could have been left out.
        ran_whole = not gap and not seen.raised and ":" not in statement.source
        is_off = gap and gap.need is Need.DIRECTIVE and gap.origin is None
        if ran_whole or is_off or statement.expects_error:
            return
        for position in range(self._count, index):
            self._binders |= dict.fromkeys(
                names_of(self._statements[position].source).bound, position
            )
        self._count = index
        used = set(re.findall(r"\w+", statement.source))  # The compiler drops dead branches.
        known = {name: it for name in used if (it := self._known(name, statement, ledger))}
        self._pending.append((statement, known))
        match (parse(statement.source) or ast.Module([], [])).body if gap else None:
            case [ast.Assign([ast.Name(name)], value)] if made := instance_from(value, known):
                self._skipped[name] = index, made

    def findings(self, observations: Sequence[Observation]) -> Iterator[Finding]:
        nodes = (
            node
            for it in self._statements
            if self._pending
            for node in ast.walk(parse(it.source) or ast.Pass())
        )
        stored = {
            it.attr
            for it in nodes
            if isinstance(it, ast.Attribute) and isinstance(it.ctx, ast.Store)
        }
        # An example may provoke an error in its own function, to print it.
        printed = "".join(seen.output + seen.stderr for seen in observations)
        for statement, known in self._pending:
            found: list[tuple[int, str]] = []
            with contextlib.suppress(Exception):  # A class may raise at any look.
                found += misuses(statement.source, known, stored)
            for line, message in found:
                place = statement.path, statement.line + line - 1
                if place not in self._met and " ".join(message.split()[-2:]) not in printed:
                    yield Finding(
                        "error", "error", *place, message, source=statement.source, subject=message
                    )

    def _known(self, name: str, statement: Statement, ledger: Ledger) -> object:
        binder = self._binders.get(name)
        is_near = binder is not None and self._statements[binder].block == statement.block
        if (skipped := self._skipped.get(name)) and skipped[0] == binder:
            return replace(skipped[1], is_certain=is_near)
        is_sure = binder is not None and binder not in self._unsure
        if name not in self._namespace or (ledger.lacks(name) and not is_sure):
            return None
        value = self._namespace[name]
        if is_code(value):
            # The `Net` of another block may stand for any network here.
            return value if is_near or getattr(value, "__module__", None) != "__main__" else None
        # A function's body may run later, when the variable holds something else.
        below = (names_of(it.source).bound for it in self._statements[self._count :])
        is_later = name in names_of(statement.source).deferred and (
            not is_near or any(name in bound for bound in below)
        )
        if binder is None or not is_sure or is_later:
            return None
        cls = type(value)
        # What a function returns may be of another class on the reader's machine.
        is_named = cls.__name__ in names_of(self._statements[binder].source).mentioned
        is_certain = is_near and is_named and name not in self._handed
        return Instance(cls, is_certain) if is_near or cls.__module__ != "__main__" else None
