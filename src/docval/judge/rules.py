"""The comparison in force for one statement: its dialect, flags and module."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from docval.compare import difference, peers, spellings
from docval.compare.arrays import RELATIVE, SHORT, Reading, read
from docval.compare.meaning import Comparison, Tolerance, compare
from docval.compare.tokens import CUT
from docval.core.claims import class_name
from docval.core.config import PeerOptions
from docval.core.dialects import Dialect
from docval.core.model import Observation, Warned
from docval.judge.claims import ORIGIN, without_remarks

#: How much output of earlier statements a claim may include.
_EARLIER_CHARACTERS = 20_000


def _terminated(text: str) -> str:
    return text if not text or text.endswith("\n") else text + "\n"


def _respelled(got: str, module: str | None, plain_tuples: bool, flags: frozenset[str]) -> str:
    if module:
        got = got.replace("__main__.", f"{module}.")
    if plain_tuples:
        got = spellings.as_plain_tuples(got)
    return peers.without_prefixes(spellings.modernised(got), flags)


_respelled_short = functools.lru_cache(maxsize=2048)(_respelled)


@dataclass(frozen=True, slots=True)
class Rules:
    """Compares by meaning. `rules_of` gives the class that a dialect uses."""

    dialect: Dialect
    flags: frozenset[str] = frozenset()
    peer: PeerOptions = field(default_factory=PeerOptions)
    #: The docstring's module, which the docs may show where the example prints `__main__`.
    module: str | None = None
    #: torch's default, as the statement ended.
    default_dtype: str = "float32"

    by_meaning: ClassVar[bool] = True

    @property
    def tolerance(self) -> Tolerance:
        digits = 1 if "NUMBER" in self.flags else 0.5
        if "FLOAT_CMP" in self.flags:
            return Tolerance(max(RELATIVE, self.peer.rtol), self.peer.atol, digits)
        return Tolerance(digits=digits)

    def documented(self, want: str, unordered: bool = False) -> Reading:
        want = peers.without_prefixes(peers.with_blank_lines(want, self.flags), self.flags)
        want = spellings.without_constructors(spellings.modernised(want))
        return read(want, "ELLIPSIS" in self.flags, unordered)

    def printed(self, got: str, want: str = "", unordered: bool = False) -> Reading:
        module = self.module if "__main__" not in want else None
        plain = want.lstrip().startswith(("(", "[")) and "return_types" not in want
        respell = _respelled_short if len(got) < SHORT else _respelled
        if "shape=" in got and "shape=" not in want:
            got = spellings.without_summary_shapes(got)
        if spellings.without_constructors(want) != want:  # The example may print code.
            got = spellings.without_constructors(got)
        reading = read(respell(got, module, plain, self.flags), False, unordered)
        if self.default_dtype == reading.default_dtype:
            return reading
        return replace(reading, default_dtype=self.default_dtype)

    def readings_of(self, want: str) -> list[Reading]:
        """The claim as it stands, then without what may be its author's remarks."""
        bare = without_remarks(want)
        return [self.documented(text) for text in ([want] if bare == want else [want, bare])]

    def compare_readings(self, want: Reading, got: Reading) -> Comparison:
        return compare(want, got, self.tolerance)

    def compare(self, want: str, got: str) -> Comparison:
        if self._same_text(want, got):
            return Comparison(True)
        printed = self.printed(got, want)
        for documented in self.readings_of(want):
            if (comparison := self.compare_readings(documented, printed)).holds:
                return comparison
        if "{" in want and CUT not in want:
            unordered = self.documented(want, True), self.printed(got, want, True)
            if (second := compare(*unordered, self.tolerance)).holds:
                return second
        if self.flags & {"FLOAT_CMP", "FIX"} and peers.doctestplus(
            _terminated(want), _terminated(got), self.flags | {"DONT_ACCEPT_TRUE_FOR_1"}, self.peer
        ):
            return Comparison(True)
        return comparison

    def _same_text(self, want: str, got: str) -> bool:
        want, got = peers.with_blank_lines(want, self.flags).strip(), got.strip()
        if peers.same_text(want, got, self.flags):
            return True
        # The docs may wrap a line anywhere, in a quoted string too.
        lines = (" ".join(filter(None, map(str.strip, text.split("\n")))) for text in (want, got))
        if "\n" in want and peers.same_text(next(lines), next(lines), self.flags):
            return True
        return "NORMALIZE_REPR" in self.flags and peers.same_text(
            peers.unquoted(want), peers.unquoted(got), self.flags
        )

    def describe(self, want: str, got: str) -> str:
        """What differs between two outputs that do not match."""
        documented, printed = self.readings_of(want)[-1], self.printed(got, want)
        comparison = compare(documented, printed, self.tolerance)
        message = difference.describe(documented, printed, comparison)
        mended = spellings.rebalanced(want)
        if mended and self.compare(mended, got).holds:
            return "the documented output has a bracket too many or too few"
        return difference.spelling(want, got) if comparison.holds else message

    def warning(self, warned: Warned) -> str:
        return f"{class_name(warned.category)}: {ORIGIN.sub('', warned.message)}"

    def outputs(self, seen: Observation, earlier: Sequence[Observation]) -> dict[str, str]:
        """The texts that a claim may stand for, by name. `earlier` has the latest first."""
        shown = {"output": seen.output}
        if seen.assigned is not None and not seen.output:
            shown = {"assigned": seen.assigned} | shown
        shown |= {name: text for name, text in _parts(seen).items() if text or name != "printed"}
        if seen.stderr:
            shown["stderr first"] = seen.stderr + seen.output
            shown["stderr last"] = seen.output + seen.stderr
        printed, output = seen.printed, seen.output
        for count, before in enumerate(earlier):
            printed, output = before.printed + printed, before.output + output
            if len(output) > _EARLIER_CHARACTERS:
                break
            if before.printed and (seen.printed or not seen.output):
                shown[f"printed {count}"] = printed
            if output != printed:
                shown[f"output {count}"] = output
        return shown


class PeerRules(Rules):
    """Compares text, as the dialect's own tool does. Only its messages go by meaning."""

    by_meaning = False

    def compare(self, want: str, got: str) -> Comparison:
        peer = peers.COMPARISONS[self.dialect.comparison]
        return Comparison(peer(_terminated(want), _terminated(got), self.flags, self.peer))

    def warning(self, warned: Warned) -> str:
        return f"{warned.category}: {warned.message}"

    def outputs(self, seen: Observation, earlier: Sequence[Observation]) -> dict[str, str]:
        shown, printed = {"output": seen.output} | _parts(seen), seen.printed
        for count, before in enumerate(earlier):
            printed = before.printed + printed
            shown |= {f"printed {count}": printed} if before.printed else {}
        return shown


def rules_of(dialect: Dialect) -> type[Rules]:
    return PeerRules if dialect.is_peer else Rules


def _parts(seen: Observation) -> dict[str, str]:
    """What a statement printed and what it echoed, each alone."""
    if seen.printed == seen.output:  # A console does not echo None.
        return {} if seen.output or seen.assigned is not None else {"none": "None"}
    echo = {"echo": seen.echo} if seen.printed and seen.echo is not None else {}
    return {"printed": seen.printed} | echo
