"""Reads an output as tokens and arrays, in one spelling. No step recurses, so depth is free."""

from __future__ import annotations

import functools
import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from docval.compare.tokens import CUT, NUMERIC, Token, scan, without_accidents
from docval.core.transient import portable

#: The relative error of float32 arithmetic that two right results may differ by.
RELATIVE = 1.3e-6
_LOUDEST_NOISE = 1e-5
#: The worth of the last digit of a `0.0`, which then fits what is below a thousandth.
_ZERO = 1.99e-3
_OPENERS = {")": "(", "]": "[", "}": "{"}
_DEEPEST_SORTED = 8


@dataclass(frozen=True, slots=True)
class Array:
    """`tokens[start:end]` are the data of a tensor or array, or nested lists of numbers."""

    start: int
    end: int
    #: `tensor`, `array` or a subclass; empty for plain lists.
    call: str
    #: None where it is cut or ragged.
    shape: tuple[int, ...] | None
    #: The indices of its numbers.
    elements: tuple[int, ...]
    #: The widest kind of its numbers; empty where it has none.
    kind: str


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    tokens: tuple[Token, ...]
    arrays: tuple[Array, ...]
    #: The dtype of a float tensor that shows none.
    default_dtype: str = "float32"

    def array_at(self, index: int) -> Array | None:
        return next((array for array in self.arrays if array.start <= index < array.end), None)

    def with_tokens(self, tokens: Iterable[Token]) -> Reading:
        return Reading(self.text, tuple(tokens), self.arrays, self.default_dtype)


@dataclass(slots=True)
class _Bracket:
    mark: str
    start: int
    #: The word before it.
    call: str
    commas: int = 0
    traits: list[Token] = field(default_factory=list)


def _is(tokens: Sequence[Token], index: int, text: str) -> bool:
    return -len(tokens) <= index < len(tokens) and tokens[index].text == text


def _fold(scanned: Iterable[Token]) -> list[Token]:
    """Move traits onto the `)` of their call, and drop idle commas and parentheses."""
    tokens: list[Token] = []
    stack = [_Bracket("", 0, "")]
    open_count = dict.fromkeys(_OPENERS.values(), 0)
    for token in scanned:
        top = stack[-1]
        if token.kind == "trait":
            if _is(tokens, -1, ","):
                tokens.pop()
            top.traits.append(token)
            continue
        if token.kind == "cut" and top.mark != "[":
            top.traits.append(Token("trait", "", traits=((CUT, ""),)))
            if top.call and _is(tokens, -1, ","):
                tokens.pop()
        elif token.text == ",":
            top.commas += 1
        elif token.kind == "float" and top.mark == "(" and top.call:
            token = token._replace(is_field=_is(tokens, -1, "=") or _is(tokens, -1, ":"))
        elif token.kind == "mark" and token.text in open_count:
            call = tokens[-1].text if tokens and tokens[-1].kind == "word" else ""
            stack.append(_Bracket(token.text, len(tokens), call))
            open_count[token.text] += 1
        elif token.kind == "mark" and token.text in _OPENERS:
            traits, top.traits = top.traits, []
            # A cut may have taken closing brackets with it.
            while open_count[_OPENERS[token.text]]:
                top = stack.pop()
                open_count[top.mark] -= 1
                traits += top.traits
                if top.mark == _OPENERS[token.text]:
                    break
            one_tuple = token.text == ")" and top.commas == 1 and not top.call
            if _is(tokens, -1, ",") and not one_tuple:
                tokens.pop()
            lone = top.mark == "(" and not top.call and len(tokens) == top.start + 2
            if lone and tokens[-1].kind == "complex":
                del tokens[-2]
                continue
            if traits:
                token = token._replace(traits=tuple(pair for t in traits for pair in t.traits))
        tokens.append(token)
    if _is(tokens, -1, ",") and len(tokens) > 1 and tokens[-2].text in _OPENERS:
        tokens.pop()
    return tokens + [trait for bracket in stack for trait in bracket.traits if trait.text]


def _ordered_dicts(tokens: list[Token]) -> list[Token]:
    """Spell `OrderedDict([(k, v)])` as Python 3.12 does, `OrderedDict({k: v})`."""
    result: list[Token] = []
    roles = [""]
    for token in tokens:
        text = token.text if token.kind == "mark" else ""
        if text in ("(", "[", "{"):
            if text == "[" and _is(result, -1, "(") and _is(result, -2, "OrderedDict"):
                roles.append("pairs")
                token = token._replace(text="{")
            else:
                roles.append("key" if text == "(" and roles[-1] == "pairs" else "")
                if roles[-1]:
                    continue
        elif text in _OPENERS and len(roles) > 1:
            role = roles.pop()
            if role == "pairs":
                token = token._replace(text="}")
            elif role:
                continue
        elif text == "," and roles[-1] == "key":
            roles[-1] = "value"
            token = token._replace(text=":")
        result.append(token)
    return result


def _sorted_braces(tokens: list[Token]) -> list[Token]:
    """Sort the items of sets and plain dicts, whose order is no part of their value."""
    result: list[Token] = []
    # For each open bracket: where its items start, or None where their order stays.
    stack: list[list[int] | None] = []
    for token in tokens:
        text = token.text if token.kind == "mark" else ""
        if text in _OPENERS and stack and (starts := stack.pop()) and len(starts) > 1:
            ends = [start - 1 for start in starts[1:]] + [len(result)]
            items = [result[start:end] for start, end in zip(starts, ends, strict=True)]
            comma = result[ends[0]]
            items.sort(key=lambda item: [part.text for part in item])
            result[starts[0] :] = [part for item in items for part in (comma, *item)][1:]
        result.append(token)
        if text in ("(", "[", "{"):
            unordered = text == "{" and not _is(result, -3, "OrderedDict")
            stack.append([len(result)] if unordered and len(stack) < _DEEPEST_SORTED else None)
        elif text == "," and stack and stack[-1]:
            stack[-1].append(len(result))
    return result


def _spans(tokens: Sequence[Token]) -> list[tuple[int, int]]:
    """The outermost square brackets that hold only numbers, and the number in `tensor(1.)`."""
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token.text == "[":
            opened.append(index)
        elif token.text == "]" and opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, index + 1))
        elif token.kind in NUMERIC:
            if not opened and _call_before(tokens, index) in ("tensor", "array"):
                spans.append((index, index + 1))
        elif token.text != "," and CUT not in token.text:
            opened.clear()
    return spans


def _call_before(tokens: Sequence[Token], index: int) -> str:
    named = index >= 2 and tokens[index - 1].text == "(" and tokens[index - 2].kind == "word"
    return tokens[index - 2].text if named else ""


def _shape(data: Sequence[Token]) -> tuple[int, ...] | None:
    sizes: dict[int, int] = {}
    counts: list[int] = []
    depths = set()
    for token in data:
        if CUT in token.text:
            return None
        if token.text == "]":
            count = counts.pop()
            if sizes.setdefault(len(counts), count) != count:
                return None
        elif token.text != ",":
            if counts:
                counts[-1] += 1
            if token.text == "[":
                counts.append(0)
            else:
                depths.add(len(counts))
    return tuple(sizes[depth] for depth in range(len(sizes))) if depths <= {len(sizes)} else None


def _widest(data: Sequence[Token]) -> str:
    kinds = {token.kind for token in data}
    return next((kind for kind in ("complex", "float", "int", "bool") if kind in kinds), "")


def _as_array(data: Sequence[Token], call: str) -> list[Token]:
    """An array has one dtype, so the `0` in `tensor([0, 0.5])` is a float."""
    widest = _widest(data)
    sizes = (math.hypot(token.value.real, token.value.imag) for token in data)
    noise = min(_LOUDEST_NOISE, RELATIVE * max(filter(math.isfinite, sizes), default=0))
    result = []
    for token in data:
        if token.kind in ("int", "float", "complex") and widest != "int":
            token = token._replace(
                kind="complex" if widest == "complex" else "float",
                rounded=call != "array",
                noise=noise,
            )
        if token.text != ",":
            result.append(token)
    return result


def _read(text: str, cuts: bool, unordered: bool) -> Reading:
    text = portable(without_accidents(unicodedata.normalize("NFC", text)))
    folded = _fold(scan(text, cuts))
    if "OrderedDict" in text:
        folded = _ordered_dicts(folded)
    if unordered:
        folded = _sorted_braces(folded)
    tokens: list[Token] = []
    arrays = []
    done = 0
    for start, end in _spans(folded):
        tokens += folded[done:start]
        data, call, done = folded[start:end], _call_before(folded, start), end
        if call.lower().endswith(("tensor", "array", "parameter")):
            data = _as_array(data, call)
        at = len(tokens)
        elements = tuple(at + i for i, token in enumerate(data) if token.kind in NUMERIC)
        arrays.append(Array(at, at + len(data), call, _shape(data), elements, _widest(data)))
        tokens += data
    return Reading(text, _with_zeros([*tokens, *folded[done:]]), tuple(arrays))


def _with_zeros(tokens: list[Token]) -> tuple[Token, ...]:
    """`0.0` is how Python spells zero. It is a rounded number only beside others like `0.3`."""
    tenths = [token for token in tokens if token.kind == "float" and token.unit == 0.1]
    if all(token.value.real.is_integer() for token in tenths):
        return tuple(t._replace(unit=_ZERO) if t.unit == 0.1 and not t.value else t for t in tokens)
    return tuple(tokens)


#: Experiments read the same outputs many times. Those below this length are remembered.
SHORT = 4000
_read_short = functools.lru_cache(maxsize=1024)(_read)


def read(text: str, cuts: bool = False, unordered: bool = False) -> Reading:
    """With `cuts`, a `...` stands for anything; with `unordered`, sets and dicts are sorted."""
    return (_read_short if len(text) < SHORT else _read)(text, cuts, unordered)
