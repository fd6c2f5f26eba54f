"""Finds a documented value that lies outside what the runs of a random output show.

A right claim is one more draw beside the runs. So whatever its distribution, the chance that it
alone breaks a rule that n runs keep is at most 1 / (n + 1). The margins here make it far smaller.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from docval.compare.arrays import Reading
from docval.compare.difference import excerpt
from docval.compare.meaning import Tolerance, agree
from docval.compare.tokens import Token, wording

#: Where distributions often end. A value across one from all runs needs less of a margin.
_COMMON_BOUNDS = (-1, 0, 1)
#: The margin beyond the largest value: this many times its lead over that of the tenth run.
_MARGIN, _TAIL_RUNS = 4, 10
#: A set of values counts as complete once this many runs have shown its rarest.
_RAREST = 8
#: Up to the first, different values may yet turn out to be a small set; beyond the second, not.
_FEW_VALUES, _MANY_VALUES = 12, 64
#: Outputs that stay below this may be rounding error, which differs between machines.
_TINY = 1e-3


@dataclass(frozen=True, slots=True)
class Doubt:
    message: str
    #: It holds with the full margin. Otherwise it is only a reason for more runs.
    firm: bool


def doubts(want: Reading, samples: Sequence[Reading], slack: float = 0) -> list[Doubt]:
    """`slack` is the share of their size by which the samples' numbers may be off."""
    found = list(_unseen_words(want, samples))
    for shown, runs, whole in _pools(want, samples):
        values = [[token.value.real for token in run] for run in runs]
        finite = [kept for run in values if (kept := list(filter(math.isfinite, run)))]
        size = max((abs(value) for run in finite for value in run), default=0)
        if size < _TINY or len({tuple(run) for run in finite}) < 2:
            continue
        # The docs and the runs are both rounded, and machines differ in the last digits.
        units = (max((t.unit.real for t in side), default=0) for side in (shown, runs[0]))
        error = sum(units) / 2 + size * max(slack, 1e-5) if shown[0].kind == "float" else 0
        found += _outside(shown, finite, error, sum(map(len, finite)) == sum(map(len, values)))
        if whole:
            found += _wrong_sums(shown, values, error)
    return found


def _pools(
    want: Reading, samples: Sequence[Reading]
) -> Iterator[tuple[list[Token], list[list[Token]], bool]]:
    """Each array or lone number in the docs and in each run, and whether none of them is cut."""

    def parts(reading: Reading) -> list[tuple[list[Token], bool]]:
        inside = {index for array in reading.arrays for index in array.elements}
        lone = [t for i, t in enumerate(reading.tokens) if _is_number(t) and i not in inside]
        arrays = [
            ([reading.tokens[i] for i in array.elements], array.shape is not None)
            for array in reading.arrays
        ]
        return arrays + [([token], False) for token in lone]

    cuts = [index for index, token in enumerate(want.tokens) if token.kind in ("cut", "stub")]
    ours, theirs = parts(want), [parts(sample) for sample in samples]
    if not all(map(want.array_at, cuts)) or any(len(run) != len(ours) for run in theirs):
        return
    for (shown, whole), *runs in zip(ours, *theirs, strict=True):
        if shown and all(map(_is_number, shown)):
            whole = whole and all(uncut and len(run) == len(shown) for run, uncut in runs)
            yield shown, [run for run, _ in runs], whole and len(shown) > 1


def _is_number(token: Token) -> bool:
    return token.kind in ("int", "float")


def _outside(
    shown: Sequence[Token], runs: Sequence[Sequence[float]], error: float, always_finite: bool
) -> Iterator[Doubt]:
    lows, highs = sorted(map(min, runs)), sorted(map(max, runs), reverse=True)
    low, high, tail = lows[0], highs[0], min(_TAIL_RUNS, len(runs)) - 1
    counts = Counter(value for run in runs for value in set(run))
    small_set = _may_be_a_small_set(counts)
    for token in shown:
        value = token.value.real
        claim = f"documented {excerpt(token.text)}, but every run gave"
        if not math.isfinite(value):
            if always_finite:
                yield Doubt(f"{claim} finite values", True)
        elif not low - error <= value <= high + error:
            edge, lead = (low, lows[tail] - low) if value < low else (high, high - highs[tail])
            beyond = abs(value - edge) - error
            crosses = any(min(value, edge) <= at <= max(value, edge) for at in _COMMON_BOUNDS)
            if small_set or crosses or token.kind == "int" or beyond > (high - low) / 2:
                firm = beyond > (1 if crosses else _MARGIN) * lead and len(runs) >= _TAIL_RUNS
                yield Doubt(f"{claim} values from {low:g} to {high:g}", firm)
        elif small_set and all(abs(value - seen) > error for seen in counts):
            values = excerpt(", ".join(f"{seen:g}" for seen in sorted(counts)))
            yield Doubt(f"{claim} only {values}", min(counts.values()) >= _RAREST)


def _may_be_a_small_set(counts: Counter[float] | Counter[str]) -> bool:
    """`counts` says how many runs showed each value. In a large set, most are shown once."""
    once = sum(count == 1 for count in counts.values())
    large = len(counts) >= _FEW_VALUES and once >= 0.75 * len(counts)
    return once < len(counts) <= _MANY_VALUES and not large


def _wrong_sums(
    shown: Sequence[Token], runs: Sequence[Sequence[float]], error: float
) -> Iterator[Doubt]:
    """Probabilities and permutations keep their sum, and unit vectors their length."""
    for name, total in (("sum", sum), ("norm", lambda values: math.hypot(*values))):
        totals, documented = list(map(total, runs)), total([token.value.real for token in shown])
        allowed = error * len(shown)
        if max(totals) - min(totals) <= allowed < abs(documented - totals[0]) / 2:
            message = f"documented values with a {name} of {documented:.4g}"
            yield Doubt(f"{message}, but in every run it is {totals[0]:.4g}", True)


def _unseen_words(want: Reading, samples: Sequence[Reading]) -> Iterator[Doubt]:
    runs = [{t.text: t for t in s.tokens if t.kind in ("word", "string")} for s in samples]
    counts = Counter(text for run in runs for text in run)
    seen = {text: token for run in runs for text, token in run.items()}
    if not _may_be_a_small_set(counts):
        return
    for token in want.tokens:
        # A path or a date has no wording, and may be any.
        is_text = token.kind == "word" or wording(token)
        if is_text and not any(agree(token, other, Tolerance()) for other in seen.values()):
            firm = min(counts.values()) >= _RAREST
            yield Doubt(f"documented {excerpt(token.text)}, which no run printed", firm)
