"""Puts the facts about each statement of a run to the rules, and keeps the ledger."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from docval.core.config import Settings
from docval.core.flow import names_of
from docval.core.gaps import AFTER_FAILURE, Gap, Need, Shortfall
from docval.core.model import Example, Finding, Observation, Severity, Statement
from docval.gaps import guesses, rules, wording
from docval.gaps.ledger import Ledger
from docval.gaps.syntax import sketch
from docval.sources.code.lexer import parse
from docval.worker import devices, library_state
from docval.worker.changeable import linked, spared
from docval.worker.facts import Evidence, fallback
from docval.worker.free_names import FreeNames
from docval.worker.inputs import watch
from docval.worker.interfaces import repeats_signature
from docval.worker.lookups import Search
from docval.worker.project import Project
from docval.worker.script import Script
from docval.worker.sites import literals
from docval.worker.unrun import UnrunCode


class Gaps:
    """For each statement in order: `begin`, `foreseen`, `explaining` if it raises, `recorded`."""

    def __init__(
        self, example: Example, settings: Settings, namespace: dict[str, Any], script: Script
    ) -> None:
        self._statements, self._settings = example.statements, settings
        self._namespace, self._script = namespace, script
        self._project = Project(settings, example.module)
        self._ledger = Ledger(example.statements)
        self._names = FreeNames(example.statements, namespace, self._project)
        self.unrun = UnrunCode(example.statements, namespace)
        self._findings: list[Finding] = []
        self._index = 0
        self._libraries_lack_state = False

    def begin(self, index: int) -> None:
        self._index = index
        self._ledger.begin(index)

    def foreseen(self) -> Gap | None:
        """The gap for which the statement is not run. An excerpt gets its imports here."""
        statement = self._statement
        if not statement.tolerates:
            return None
        gaps = [self._ledger.blocking()]
        is_meant_to_fail = _shows(statement, "NameError", "SyntaxError", "BaseException")
        if Need.PLACEHOLDER in statement.tolerates and not is_meant_to_fail:
            gaps.append(sketch(statement.source, self._next_line(), statement.plain))
            gaps += self._of_free_names(is_skipped=any(gaps))
        if not _shows(statement, "Error", "Exception"):
            gaps.append(devices.final_move(statement.source, self._namespace))
        return next(filter(None, gaps), None)

    def explaining(
        self, error: BaseException, searches: Iterable[Search], stopped: Gap | None
    ) -> Gap | None:
        """The gap that explains an error which the docs do not show."""
        statement = self._statement
        with watch.paused():
            evidence = Evidence(
                error, self._settings, self._project, self._script, searches, self._texts()
            )
            failure = evidence.failure()
        reached = None
        if "NameError" in failure.types and failure.name:
            reached = self._ledger.undefined(failure.name) or self._of_late_name(failure.name)
        elif not self._ledger.is_empty:
            site, missing = evidence.site, (it for it in failure.lookups if it.need is Need.FILE)
            state = library_state.keys_of(site.leading_up(), site.frame.f_globals) if site else ()
            reached = self._ledger.reaching([*state, *(_file(it.what) for it in missing)])
        failure = replace(
            failure,
            stopped=stopped,
            reached_by=reached if statement.tolerates else None,
            source=statement.source,
            repeats_signature=Need.PLACEHOLDER in statement.tolerates
            and repeats_signature(statement.source, self._namespace),
        )
        gap = rules.gap_of(failure, statement.tolerates)
        if not gap and "NameError" in failure.types and Need.NAME in statement.tolerates:
            self._ledger.lack([failure.name], AFTER_FAILURE)  # Or each use would be reported.
        return gap

    def without_optional(self, source: str, error: BaseException) -> bool:
        """Whether a line of `setup` failed for want of an optional package, or of such a line."""
        with watch.paused():
            failure = Evidence(error, self._settings, self._project).failure()
        reached = self._ledger.undefined(failure.name) if "NameError" in failure.types else None
        if gap := reached or rules.gap_of(failure, frozenset()):
            self._ledger.doubt(names_of(source).bound, gap)
        return bool(gap)

    def recorded(
        self, seen: Observation, has_failed: bool, searches: Sequence[Search]
    ) -> Observation:
        """The observation, with what the judge needs to keep the same ledger."""
        statement = self._statement
        if not statement.tolerates:
            return seen
        gap = seen.skipped or (AFTER_FAILURE if has_failed else None)
        shortfall, state = Shortfall(gap) if gap else None, frozenset[str]()
        # An object may raise at any look, as a proxy without its target does. It then counts as
        # unknown, and as changed.
        with contextlib.suppress(Exception):
            self.unrun.note(self._index, seen, self._ledger)
        if gap:
            with contextlib.suppress(Exception):
                shortfall = self._shortfall(gap)
        elif doubt := (searches and fallback(searches, self._texts())) or self._stand_in():
            shortfall = Shortfall(doubt, stopped=False)
        if not gap and self._libraries_lack_state:
            with contextlib.suppress(Exception):
                state = library_state.read(statement.source, self._namespace)
        self._ledger.record(shortfall, state)
        return replace(seen, shortfall=shortfall, state=state) if shortfall or state else seen

    def findings(self, observations: Sequence[Observation]) -> tuple[Finding, ...]:
        return (*self._findings, *self.unrun.findings(observations))

    @property
    def _statement(self) -> Statement:
        return self._statements[self._index]

    def _shortfall(self, gap: Gap) -> Shortfall:
        source, namespace = self._statement.source, self._namespace
        names = names_of(source)
        unchanged = spared(names, namespace)
        held = linked((names.changed | names.called | names.passed) - unchanged, namespace)
        switched_off = gap.need is Need.DIRECTIVE and gap.origin is None
        is_last = self._index >= (self._last_switch if switched_off else len(self._statements) - 1)
        written = frozenset() if is_last else library_state.written(source, namespace)
        self._libraries_lack_state |= bool(written)
        return Shortfall(gap, True, unchanged, written.union(held, map(_file, self._texts())))

    @functools.cached_property
    def _last_switch(self) -> int:
        """From this index on, whatever switches off one statement switches off the rest."""
        # A `skipif` is evaluated anew each time.
        switches = [(it.skip, it.requires, it.skipif and it.line) for it in self._statements]
        return max((i + 1 for i, it in enumerate(switches) if it != switches[-1]), default=0)

    def _next_line(self) -> str:
        line = self._statement.line + self._statement.source.count("\n") + 1
        below = self._statements[self._index + 1 : self._index + 2]
        return next((it.source for it in below if it.line == line), "")

    def _of_free_names(self, is_skipped: bool) -> Iterator[Gap]:
        statement, faults = self._statement, []
        for name in self._names.of(self._index):
            if gap := self._ledger.undefined(name):
                is_skipped = True
                yield gap
                continue
            undefined = self._names.facts(self._index, name)
            gap = rules.gap_of_name(undefined, statement.tolerates)
            if gap and gap.need is Need.IMPORT:
                gap = self._supply(name, gap.what)
            elif not gap and (
                rules.forgotten_import(undefined) or guesses.misspelt_project_name(undefined)
            ):
                faults.append(name)
            if gap:
                is_skipped = True
                yield gap
        # A statement that runs raises the error itself.
        for name in faults if is_skipped else ():
            self.report("error", "error", name, f"NameError: name {name!r} is not defined")
            self._ledger.lack([name], AFTER_FAILURE)

    def _supply(self, name: str, line: str) -> Gap | None:
        try:
            exec(line, self._namespace)
        except Exception as error:
            with watch.paused():
                failure = Evidence(error, self._settings, self._project).failure()
            gap = rules.gap_of(failure, frozenset())
            if gap or not failure.importing_project:
                return gap or Gap(Need.NAME, name)
            self.report(
                "error", "error", name, f"{type(error).__name__}: {failure.message.strip()}"
            )
            self._ledger.lack([name], AFTER_FAILURE)
            return AFTER_FAILURE
        self.report("excerpt", "note", name, wording.supplied(name, line))
        module = getattr(self._namespace[name], "__module__", None)
        if module and not self._project.owns(module):
            # `Transformer` is torch's, unless the page means one of the reader's.
            self._ledger.doubt([name], Gap(Need.NAME, name, guessed=True))
        return None

    def report(self, code: str, severity: Severity, name: str, message: str) -> None:
        """Add a finding at the statement's first use of a name."""
        statement = self._statement
        nodes = ast.walk(parse(statement.source) or ast.Pass())
        line = min(
            (it.lineno for it in nodes if isinstance(it, ast.Name) and it.id == name), default=1
        )
        place = statement.path, statement.line + line - 1
        self._findings.append(
            Finding(code, severity, *place, message, source=statement.source, subject=name)
        )

    def _of_late_name(self, name: str) -> Gap | None:
        """For a name that a function of the example missed, as the page defines it further down."""
        statement = self._statement
        if Need.NAME not in statement.tolerates or name in names_of(statement.source).read:
            return None
        gap = rules.gap_of_name(self._names.facts(self._index, name), statement.tolerates)
        return gap and Gap(Need.NAME, name)

    def _stand_in(self) -> Gap | None:
        """Where a statement ran, but what it made may not be what later ones mean."""
        source = self._statement.source
        if Need.PLACEHOLDER not in self._statement.tolerates:
            return None
        # A page that imports a class may also show a sketch of its source.
        defines = source.startswith(("class ", "def "))
        if defines and self._names.are_imported(names_of(source).bound):
            return Gap(Need.PLACEHOLDER, guessed=True)
        # A call that is given `path/to/folder` may find nothing there, and not complain.
        paths = (text for text in self._texts() if os.sep in text)
        return guesses.stand_in(paths) if names_of(source).given else None

    def _texts(self) -> list[str]:
        source = self._statement.source
        values = [self._namespace.get(name) for name in sorted(names_of(source).read)]
        held = (str(it) for it in values if type(it) is str or issubclass(type(it), PurePath))
        return [text for text in (*literals(parse(source)), *held) if 0 < len(text) < 300]


def _file(path: str) -> str:
    """The ledger's key of a file, which no variable can have."""
    return os.sep + os.path.basename(path)


def _shows(statement: Statement, *words: str) -> bool:
    claims = [statement.claim, *(watch.claim for watch in statement.watches)]
    return any(word in claim.text for claim in claims if claim for word in words)
