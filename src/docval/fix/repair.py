"""A whole fix: check, rewrite, check again, and take back what did not hold."""

from __future__ import annotations

import contextlib
import hashlib
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example, Report, Result, Statement
from docval.fix import edits
from docval.fix.edits import Edit
from docval.fix.fixtures import SecondOpinion
from docval.fix.rewordings import rewordings
from docval.session import Session
from docval.sources.rewrite.choice import choose
from docval.sources.rewrite.mend import Mend, Refusal, Unmendable

_INSTALLED = {"site-packages", "dist-packages"}
_ENDINGS = (signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, slots=True)
class Repair:
    edits: tuple[Edit, ...]
    refusals: tuple[Refusal, ...]
    #: With the lines and verdicts from before the edits.
    results: tuple[Result, ...]
    #: How many examples fail alone, and hold with what a `conftest.py` sets up.
    need_fixtures: int

    @property
    def mended(self) -> list[Statement]:
        return [mend.statement for edit in self.edits for mend in edit.mends]

    def left_alone(self, strict: bool) -> list[Refusal]:
        """Every failure that remains, but for those that the project has accepted."""
        left = set(self.refusals)
        explained = {(place.path, place.line_in_file) for place in self.mended}
        explained |= {(refusal.path, refusal.line) for refusal in self.refusals}
        ended = {mend.finding for edit in self.edits for mend in edit.mends}
        for result in (result for result in self.results if result.fails_run(strict)):
            for finding in (finding for finding in result.errors if finding not in ended):
                is_claim = finding.code in ("output", "error", "warning")
                if not (is_claim and (finding.path, finding.line) in explained):
                    varies = finding.code == "output" and result.claims.by_structure
                    why = "its output varies" if varies else "a new output would not mend this"
                    if finding.code == "section":
                        why = "it has no one right text"
                    if is_claim and result.interrupted:
                        why = "the example does not finish"
                    message = finding.message.partition("\n")[0]
                    left.add(
                        Refusal(finding.path, finding.line, f"{why}: {message} [{finding.code}]")
                    )
        return sorted(left)


def repair(
    settings: Settings,
    named: Sequence[Path],
    gather: Callable[[Session], list[Example]],
    check: Callable[[Session, list[Example]], Report],
    under_pytest: SecondOpinion,
    write: bool,
) -> Repair:
    """`named` has the paths that the user gave. Only under them may an installed file change."""
    settings = replace(settings, shard=None, audit_skips=False)
    started = time.time_ns()
    with Session(settings) as session:
        examples = gather(session)
        paths = {statement.path for example in examples for statement in example.statements}
        paths |= {example.path for example in examples}
        digests = {path: _digest(settings.root / path, started) for path in paths}
        alone = check(session, examples).examples
    results, doubts = under_pytest.revise(examples, alone)
    need_fixtures = sum(map(Result.fails_run, alone)) - sum(map(Result.fails_run, results))
    mends, refusals = choose(zip(examples, results, strict=True))
    mends += rewordings(zip(examples, results, strict=True), settings)
    refusals += doubts
    done = []
    for path, own in _by_path(mends).items():
        file = settings.root / path
        with _refusing(own, refusals):
            data = _read(file)
            if hashlib.sha256(data).digest() != digests[path]:
                raise Unmendable(edits.CHANGED)
            if write and _is_foreign(file, settings, named):
                raise Unmendable("it is installed, or outside the project; name it to change it")
            edit, refused = edits.prepare(file, data, own, settings)
            refusals += refused
            done += [edit] if edit.mends else []
    if done and write:
        with _undone_unless_finished(done):
            written = []
            for edit in done:
                with _refusing(edit.mends, refusals):
                    edits.write(edit.file, edit.old, edit.new)
                    written.append(edit)
            with Session(settings) as session:

                def recheck(mended: list[Example]) -> list[Result]:
                    return under_pytest.revise(mended, check(session, mended).examples)[0]

                failing = _still_failing(written, examples, gather(session), recheck)
            done = [_take_back(edit, failing, settings, refusals) for edit in written]
    kept = tuple(edit for edit in done if edit.mends)
    return Repair(kept, tuple(sorted(refusals)), tuple(results), need_fixtures)


def _by_path(mends: Iterable[Mend]) -> dict[str, list[Mend]]:
    groups = defaultdict(list)
    for mend in sorted(mends, key=lambda mend: (mend.statement.path, mend.statement.line)):
        groups[mend.statement.path].append(mend)
    return groups


@contextlib.contextmanager
def _refusing(mends: Sequence[Mend], refusals: list[Refusal]) -> Iterator[None]:
    try:
        yield
    except Unmendable as reason:
        refusals += [
            Refusal(m.statement.path, m.statement.line_in_file, str(reason)) for m in mends
        ]


@contextlib.contextmanager
def _undone_unless_finished(done: Sequence[Edit]) -> Iterator[None]:
    """Put the old text back after a signal or a fault, since the new one is not yet proved."""
    # By default these end Python at once. Under `nohup` one is ignored, and stays so.
    fatal = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except BaseException:
        for number in fatal:
            signal.signal(number, signal.SIG_IGN)
        for edit in done:
            with contextlib.suppress(Unmendable):  # Not written yet, or changed by someone else.
                edits.write(edit.file, edit.new, edit.old)
        raise
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise Unmendable(f"the file cannot be read: {error.strerror}") from None


def _digest(file: Path, started: int) -> bytes | None:
    """Of the content that was collected; None where the file was saved during collection."""
    try:
        digest = hashlib.sha256(file.read_bytes()).digest()
        return None if started < file.stat().st_mtime_ns <= time.time_ns() else digest
    except OSError:
        return None


def _is_foreign(file: Path, settings: Settings, named: Sequence[Path]) -> bool:
    real = file.resolve()
    folders = [settings.root, *(settings.root / path for path in settings.paths), *named]
    inside = [real.relative_to(f.resolve()) for f in folders if real.is_relative_to(f.resolve())]
    return all(_INSTALLED.intersection(path.parts) for path in inside)


def _still_failing(
    done: Sequence[Edit],
    before: Sequence[Example],
    after: Sequence[Example],
    check: Callable[[list[Example]], list[Result]],
) -> set[tuple[str, int]]:
    """The mended places, by their old lines, whose new claim does not hold."""
    places = {(mend.statement.path, mend.statement.line) for edit in done for mend in edit.mends}
    mended = {e.id: e for e in before if any((s.path, s.line) in places for s in e.statements)}
    sections = [mend for edit in done for mend in edit.mends if mend.of_docstring]
    wanted = {*mended, *(mend.of_docstring for mend in sections)}
    results = {r.id: r for r in check([e for e in after if e.id in wanted])}
    failing = set()
    for mend in sections:
        result = results.get(mend.of_docstring)
        if not result or (
            mend.finding and mend.finding.subject in (f.subject for f in result.errors)
        ):
            failing.add((mend.statement.path, mend.statement.line))
    for name, example in mended.items():
        outcomes = results[name].outcomes if name in results else ()
        intact = len(outcomes) == len(example.statements)
        for index, statement in enumerate(example.statements):
            if not intact or outcomes[index].state in ("failed", "skipped"):
                failing.add((statement.path, statement.line))
    return failing & places


def _take_back(
    edit: Edit, failing: set[tuple[str, int]], settings: Settings, refusals: list[Refusal]
) -> Edit:
    bad = [mend for mend in edit.mends if (mend.statement.path, mend.statement.line) in failing]
    if not bad:
        return edit
    reason = "the new output failed its check too, so the old one was put back"
    try:
        kept = [mend for mend in edit.mends if mend not in bad]
        smaller, refused = edits.prepare(edit.file, edit.old, kept, settings)
        edits.write(edit.file, edit.new, smaller.new)
        edit = smaller
        refusals += refused
    except Unmendable as error:
        reason = f"the new output failed its check too, and cannot be taken back: {error}"
    refusals += [Refusal(mend.statement.path, mend.statement.line_in_file, reason) for mend in bad]
    return edit
