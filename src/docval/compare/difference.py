"""Says what differs between two outputs, in one line and as a diff."""

from __future__ import annotations

import difflib
import itertools
import unicodedata

from docval.compare.arrays import Array, Reading
from docval.compare.meaning import Comparison, implied_dtype, implied_dtypes, trait_difference
from docval.compare.tokens import NUMERIC

_WIDTH = 60
_DIFF_LINES = 60
_DIFF_WIDTH = 400
_SHARED = frozenset({"type", "dtype", "device", "grad_fn", "requires_grad"})
_TYPES = {"string": "str", "[": "list", "(": "tuple", "{": "dict"}


def excerpt(text: str, offset: int = 0, width: int = _WIDTH) -> str:
    """The text around an offset, on one line."""
    start = 0 if offset < width * 2 // 3 else offset - width // 3
    words = " ".join(filter(None, map(str.strip, text[start : start + 8 * width].splitlines())))
    more = len(words) > width or start + 8 * width < len(text)
    return ("... " if start else "") + words[:width] + (" ..." if more else "") or "nothing"


def _pair(subject: str, documented: object, got: object) -> str:
    return f"{subject}{': ' if subject else ''}documented {documented}, got {got}"


def _dtype(reading: Reading, array: Array) -> str:
    closer = reading.tokens[array.end : array.end + 1]
    shown = dict(closer[0].traits).get("dtype") if closer else None
    return (shown or implied_dtype(reading, array) or array.kind).removeprefix("torch.")


def _label(reading: Reading, index: int) -> str:
    """The key or keyword of the value that starts at an index."""
    if index >= 2 and reading.tokens[index - 1].text in ("=", ":"):
        name = reading.tokens[index - 2]
        if name.kind == "string" or reading.tokens[index - 1].text == "=":
            return excerpt(name.text)
    return ""


def _in_array(want: Reading, got: Reading, ours: Array, theirs: Array, at: tuple[int, int]) -> str:
    label = _label(got, theirs.start - 2 * bool(theirs.call))
    of = f" of {label}" if label else ""
    if ours.call == theirs.call == "Size":
        sizes = (
            side.text[side.tokens[a.start].offset : side.tokens[a.end - 1].offset + 1]
            for side, a in ((want, ours), (got, theirs))
        )
        return _pair(f"size{of}", *map(excerpt, sizes))
    if ours.shape is not None and theirs.shape is not None and ours.shape != theirs.shape:
        shapes = (excerpt(str(list(shape))) for shape in (ours.shape, theirs.shape))
        return _pair(f"shape{of}", *shapes)
    if ours.kind and theirs.kind and ours.kind != theirs.kind:
        documented, actual = _dtype(want, ours), _dtype(got, theirs)
        if documented == actual:
            documented = f"{ours.kind} values"
        return _pair(f"dtype{of}", documented, actual)
    if at[0] not in ours.elements or at[1] not in theirs.elements:
        return ""
    place = "value"
    if theirs.shape:
        flat, position = theirs.elements.index(at[1]), []
        for size in reversed(theirs.shape):
            flat, rest = divmod(flat, size)
            position.append(rest)
        place = f"element {excerpt(str(position[::-1]))}"
    return _pair(place + of, excerpt(want.tokens[at[0]].text), excerpt(got.tokens[at[1]].text))


def _type(reading: Reading) -> str:
    first = reading.tokens[0]
    if reading.text.lstrip().startswith("Parameter containing:"):
        return "Parameter"
    if first.kind == "word":
        call, bracket, _ = reading.text.strip().partition("(")
        return call if bracket and len(call.split()) == 1 and len(call) < _WIDTH else ""
    if len(reading.tokens) == 1 and first.kind in NUMERIC:
        return first.kind
    return _TYPES.get(first.kind) or _TYPES.get(first.text, "")


def _what_differs(want: Reading, got: Reading, at: tuple[int, int]) -> str:
    if at[0] >= len(want.tokens) or at[1] >= len(got.tokens):
        return ""
    shown, actual = want.tokens[at[0]], got.tokens[at[1]]
    ours, theirs = want.array_at(at[0]), got.array_at(at[1])
    if ours and theirs:
        return _in_array(want, got, ours, theirs, at)
    if shown.text == actual.text and (
        trait := trait_difference(shown, actual, implied_dtypes(got).get(at[1], ""))
    ):
        name, *values = trait
        return _pair(name, *(value.removeprefix("torch.") or "none" for value in values))
    if (documented := _type(want)) and (found := _type(got)) and documented != found:
        return _pair("type", documented, found)
    following = (side.tokens[i + 1 : i + 2] for side, i in zip((want, got), at, strict=True))
    if shown.kind == actual.kind == "word" and all(t and t[0].text == "(" for t in following):
        return _pair("type", excerpt(shown.text), excerpt(actual.text))
    label = _label(got, at[1])
    if label and shown.kind != "mark" and actual.kind != "mark":
        return _pair(label, excerpt(shown.text), excerpt(actual.text))
    # A tuple of numbers, as in `size=(4, 4)`.
    start = at[1]
    while start and (got.tokens[start].kind == "int" or got.tokens[start].text == ","):
        start -= 1
    if shown.kind == actual.kind == "int" and (label := _label(got, start)):
        return _pair(f"{label}[{(at[1] - start) // 2}]", excerpt(shown.text), excerpt(actual.text))
    return ""


def describe(want: Reading, got: Reading, comparison: Comparison) -> str:
    """One line, such as `dtype: documented int32, got int64`."""
    at = comparison.at
    if at and (message := _what_differs(want, got, at)):
        return message
    excerpts = []
    for reading, index in zip((want, got), at or (0, 0), strict=True):
        inside = index < len(reading.tokens)
        excerpts.append(
            excerpt(reading.text, reading.tokens[index].offset if inside else len(reading.text))
        )
    return _pair("", *excerpts)


def cause_of(message: str) -> str | None:
    """The difference, if it is of a kind that one change in a library makes in many outputs."""
    return message if message.partition(": documented ")[0] in _SHARED else None


def spelling(want: str, got: str) -> str:
    """For texts that mean the same. It quotes them as they stand, which readings do not."""
    pairs = enumerate(itertools.zip_longest(want, got))
    at = next((index for index, (ours, theirs) in pairs if ours != theirs), 0)
    excerpts = excerpt(want, at), excerpt(got, at)
    # A letter and its accent may be one character or two, which look the same.
    if len({unicodedata.normalize("NFC", text) for text in (want.strip(), got.strip())}) == 1:
        excerpts = ascii(excerpts[0])[1:-1], ascii(excerpts[1])[1:-1]
    return _pair("spelled differently", *excerpts)


def diff(want: str, got: str, flags: frozenset[str] = frozenset()) -> str:
    """A diff of bounded size, which starts near the first line that differs."""
    ours, theirs = want.splitlines(), got.splitlines()
    pairs = zip(ours, theirs, strict=False)
    same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
    start = max(0, same - 3)
    a, b = (
        [
            line[:_DIFF_WIDTH] + " ..." * (len(line) > _DIFF_WIDTH)
            for line in lines[start : start + _DIFF_LINES]
        ]
        for lines in (ours, theirs)
    )
    if "REPORT_NDIFF" in flags:
        lines = [line.rstrip("\n") for line in difflib.ndiff(a, b)]
    elif "REPORT_CDIFF" in flags:
        lines = list(difflib.context_diff(a, b, "documented", "got", lineterm=""))
    else:
        changes = difflib.unified_diff(a, b, "documented", "got", n=_DIFF_LINES, lineterm="")
        lines = [line for line in changes if not line.startswith("@@")]
    if (left := max(len(ours), len(theirs)) - start - _DIFF_LINES) > 0:
        lines.append(f"({left} more lines)")
    return "\n".join(lines)
