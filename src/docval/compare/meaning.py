"""Compares what the docs show with what was printed: strict on meaning, tolerant on spelling."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from docval.compare.arrays import RELATIVE, Array, Reading
from docval.compare.tokens import CUT, NUMERIC, Token, wording

#: What torch leaves out of a repr, and the docs may spell out.
_IMPLIED = {"device": "'cpu'", "requires_grad": "False", "grad_fn": "None"}
_IMPLIED_DTYPES = {
    "tensor": {"bool": "bool", "int": "int64", "complex": "complex64"},
    "array": {"bool": "bool", "int": "int64", "float": "float64", "complex": "complex128"},
}
_LIBRARY = re.compile(r"^(?:torch|numpy|np)\.")
_NODE_NUMBER = re.compile(r"(?<=Backward)\d\b")

_SETTING_DIGITS = 6


@dataclass(frozen=True, slots=True)
class Tolerance:
    relative: float = RELATIVE
    absolute: float = 0
    #: In units of the last digit that the docs print.
    digits: float = 0.5


@dataclass(frozen=True, slots=True)
class Comparison:
    holds: bool
    #: The first documented and printed token that differ; None where a cut hides the place.
    at: tuple[int, int] | None = None
    #: The docs leave out a `grad_fn`.
    omitted: str | None = None


def fits(pieces: Sequence[str], text: str) -> bool:
    """Whether the text is these pieces in order, with anything between two of them."""
    if len(pieces) == 1:
        return pieces[0] == text
    start, end = len(pieces[0]), len(text) - len(pieces[-1])
    if start > end or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    for piece in pieces[1:-1]:
        start = text.find(piece, start, end)
        if start < 0:
            return False
        start += len(piece)
    return True


def _same_name(want: str, got: str) -> bool:
    return want == got or ("Backward" in got and want == _NODE_NUMBER.sub("", got))


def _is_exact(want: Token, got: Token, tolerance: Tolerance) -> bool:
    """A float with few digits was set, and not computed. A field or a `0.0` does not round it."""
    digits = got.text.partition("e")[0].replace(".", "").lstrip("-0")
    most = _SETTING_DIGITS if got.is_field else int(want.text == "0.0")
    return not got.rounded and tolerance.digits < 1 and 0 < len(digits) <= most


def _near(want: Token, got: Token, part: str, tolerance: Tolerance) -> bool:
    shown, actual = getattr(want.value, part), getattr(got.value, part)
    if not (math.isfinite(shown) and math.isfinite(actual)):
        return shown == actual or (math.isnan(shown) and math.isnan(actual))
    allowed = max(
        0 if _is_exact(want, got, tolerance) else tolerance.digits * getattr(want.unit, part),
        getattr(got.unit, part) / 2 if got.rounded else 0,
        tolerance.absolute + tolerance.relative * abs(actual),
        got.noise if shown == 0 or actual == 0 else 0,
    )
    # The factor absorbs the binary rounding of a difference of exactly half a digit.
    return bool(abs(shown - actual) <= (allowed + got.slack) * (1 + 1e-6))


def trait_difference(want: Token, got: Token, dtype: str = "") -> tuple[str, str, str] | None:
    """The first trait that differs, as its name, documented value and actual value.

    `dtype` is the one that the printed data imply.
    """
    shown, actual = dict(want.traits), dict(got.traits)
    for name in ("dtype", "device", "grad_fn", "requires_grad"):
        implied = _IMPLIED.get(name, dtype)
        if name == "requires_grad" and "grad_fn" in actual and name in shown:
            implied = f"grad_fn={actual['grad_fn']}"
        ours, theirs = shown.get(name), actual.get(name, implied)
        if ours is None:
            if name in actual and name != "grad_fn" and CUT not in shown:
                return name, implied, theirs
        elif name == "dtype" and _LIBRARY.sub("", ours) == _LIBRARY.sub("", theirs):
            continue
        elif not (_same_name(ours, theirs) or (name in actual and fits(ours.split(CUT), theirs))):
            return name, ours, theirs
    return None


def implied_dtype(reading: Reading, array: Array) -> str:
    """The dtype of an array that shows none; empty for plain lists."""
    kind = array.kind or "float"
    if array.call == "tensor" and kind == "float":
        return reading.default_dtype
    if array.call == "tensor" and kind == "complex" and reading.default_dtype == "float64":
        return "complex128"
    return _IMPLIED_DTYPES.get(array.call, {}).get(kind, "")


def implied_dtypes(reading: Reading) -> dict[int, str]:
    """By the index of the `)` that closes an array."""
    return {array.end: implied_dtype(reading, array) for array in reading.arrays}


def agree(want: Token, got: Token, tolerance: Tolerance, dtype: str = "") -> bool:
    if want.kind == "stub":
        return got.slack == math.inf or fits(want.text.split(CUT), got.text)
    if want.kind == "mark":
        plain = not (want.traits or got.traits)
        return want.text == got.text and (plain or not trait_difference(want, got, dtype))
    if want.traits and want.traits != got.traits:
        return False
    if got.slack == math.inf and got.kind not in NUMERIC:
        if got.wording and CUT not in want.text:
            return wording(want) == got.wording
        return (want.kind == "string") == (got.kind == "string")
    if want.kind != got.kind:
        return False
    if got.slack == math.inf or want.text == got.text:
        return True
    if want.kind in ("float", "complex"):
        return _near(want, got, "real", tolerance) and _near(want, got, "imag", tolerance)
    if want.kind == "string":
        return fits(want.text.split(CUT), got.text)
    if got.slack and want.kind == "int":
        return abs(want.value - got.value) <= got.slack
    return _same_name(want.text, got.text)


class _Matcher:
    def __init__(self, want: Reading, got: Reading, tolerance: Tolerance) -> None:
        self.want, self.got, self.tolerance = want.tokens, got.tokens, tolerance
        self.dtypes = implied_dtypes(got)
        self.steps_left = 200_000 + 4 * (len(self.want) + len(self.got))
        self.letters: dict[str, str] = {}
        self.spelled: str | None = None

    def run(self, piece: range, at: int) -> int:
        """How many tokens of the piece agree, from `at` on."""
        for count, index in enumerate(piece):
            here = at + count
            if here >= len(self.got) or not agree(
                self.want[index], self.got[here], self.tolerance, self.dtypes.get(here, "")
            ):
                return count
        return len(piece)

    def find(self, piece: range, start: int, end: int) -> int:
        while start + len(piece) <= end:
            if self.steps_left < 0:
                return self._find_as_spelled(piece, start, end)
            count = self.run(piece, start)
            if count == len(piece):
                return start
            self.steps_left -= count
            start += 1
        return -1

    def _find_as_spelled(self, piece: range, start: int, end: int) -> int:
        """Tolerance rules out the linear search algorithms, so a long search gives it up."""
        if self.spelled is None:
            self.spelled = self._spell(self.got)
        at = self.spelled.find(self._spell(self.want[piece.start : piece.stop]), start, end)
        return at if at >= 0 and self.run(piece, at) == len(piece) else -1

    def _spell(self, tokens: Sequence[Token]) -> str:
        letters = self.letters
        return "".join(letters.setdefault(t.text, chr(len(letters) % 0x110000)) for t in tokens)


def compare(want: Reading, got: Reading, tolerance: Tolerance) -> Comparison:
    matcher = _Matcher(want, got, tolerance)
    cuts = [index for index, token in enumerate(want.tokens) if token.kind == "cut"]
    bounds = zip([-1, *cuts], [*cuts, len(want.tokens)], strict=True)
    head, *rest = [range(before + 1, after) for before, after in bounds]
    start, end = matcher.run(head, 0), len(got.tokens)
    if start < len(head) or (not rest and start < end):
        return Comparison(False, (start, start))
    placed = [(head, 0)]
    if rest:
        tail = rest.pop()
        end -= len(tail)
        if end < start:
            return Comparison(False)
        if (count := matcher.run(tail, end)) < len(tail):
            return Comparison(False, (tail.start + count, end + count))
        placed.append((tail, end))
    for piece in rest:
        start = matcher.find(piece, start, end)
        if start < 0:
            return Comparison(False)
        placed.append((piece, start))
        start += len(piece)
    for piece, at in placed:
        for index, token in zip(piece, got.tokens[at : at + len(piece)], strict=True):
            node = token.traits and dict(token.traits).get("grad_fn")
            if node and not dict(want.tokens[index].traits).keys() & {"grad_fn", CUT}:
                return Comparison(True, omitted=node)
    return Comparison(True)
