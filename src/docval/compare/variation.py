"""Compares a claim with the outputs of several runs, loosening only the parts that varied."""

from __future__ import annotations

import cmath
import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from docval.compare.arrays import Array, Reading
from docval.compare.difference import describe
from docval.compare.meaning import Comparison, Tolerance, agree
from docval.compare.tokens import NUMERIC, Token, wording

Compare = Callable[[Reading, Reading], Comparison]

#: Outputs this close differ by rounding, as `softmax(x).sum()` does, and not by chance.
_ROUNDING = Tolerance(relative=1e-5, digits=1)
_DOUBLE_ROUNDING = Tolerance(relative=1e-13, digits=1)
#: Values that always stay below the first are residuals; the docs may show up to the second.
_RESIDUAL, _LARGEST_RESIDUAL = 1e-3, 1e-2
#: With this many runs, an element counts as random unless one value takes this share of them.
_MANY, _LARGEST_SHARE = 16, 0.75
_VALUE = re.compile(r"( *+(?:(?<![\w.])-?(?:\d++\.?\d*+(?:e[-+]\d++)?|nan\b|inf\b)|True|False))")


def _free(token: Token) -> Token:
    return token._replace(slack=math.inf)


def _size(token: Token) -> float:
    return math.hypot(token.value.real, token.value.imag)


def _distance(one: Token, other: Token) -> float:
    return _size(one._replace(value=one.value - other.value))


def _like_a_clock(token: Token) -> bool:
    """It is large, and shows digits that float32 does not have."""
    value = token.value.real
    precise = token.kind == "float" and 0 < token.unit.real < value * 1e-10
    return (
        precise and 1e3 < value < 1e20 and struct.unpack("f", struct.pack("f", value))[0] != value
    )


def _steady(column: Sequence[Token]) -> bool:
    first = column[0]
    rounding = _DOUBLE_ROUNDING if _like_a_clock(first) else _ROUNDING
    return all(token.text == first.text or agree(token, first, rounding) for token in column)


def _outline(tokens: Sequence[Token]) -> list[str]:
    return [token.text if token.kind == "mark" else "" for token in tokens]


def columns_of(samples: Sequence[Reading]) -> list[tuple[Token, ...]] | None:
    """The tokens of all runs, place by place; None where the runs differ in their form."""
    outline = _outline(samples[0].tokens)
    if any(_outline(sample.tokens) != outline for sample in samples[1:]):
        return None
    return list(zip(*(sample.tokens for sample in samples), strict=True))


def differ(samples: Sequence[Reading]) -> bool:
    """Whether the outputs differ by more than rounding."""
    columns = columns_of(samples)
    return columns is None or not all(map(_steady, columns))


def without_values(reading: Reading, strings: bool = False) -> Reading:
    """With `strings`, quoted text is a value too, unless it is a key."""
    following = [token.text for token in reading.tokens[1:]] + [""]
    return reading.with_tokens(
        _free(token)
        if token.kind in NUMERIC or (strings and token.kind == "string" and after != ":")
        else token
        for token, after in zip(reading.tokens, following, strict=False)
    )


def _loosened(column: Sequence[Token]) -> Token:
    first = column[0]
    if _steady(column):
        noise = max(_distance(token, first) for token in column)
        return first._replace(slack=2 * noise) if 0 < noise < math.inf else first
    if len({token.kind for token in column}) > 1:
        return Token("word", first.text, first.offset, slack=math.inf)
    if first.kind in ("float", "complex") and all(_size(token) < _RESIDUAL for token in column):
        return first._replace(slack=_LARGEST_RESIDUAL)
    if first.kind == "string" and len(wordings := set(map(wording, column))) == 1:
        return _free(first)._replace(wording=wordings.pop())
    return _free(first)


def _always_different(column: Sequence[Token]) -> bool:
    commonest = max(Counter(token.text for token in column).values())
    if len(column) >= _MANY:
        return commonest <= _LARGEST_SHARE * len(column)
    return commonest == 1 and column[0].kind != "bool"


def _template(
    samples: Sequence[Reading], columns: list[tuple[Token, ...]], strict: bool
) -> Reading:
    tokens = [_loosened(column) for column in columns]
    for array in samples[0].arrays:
        varied = [columns[index] for index in array.elements if not _steady(columns[index])]
        # Where some elements often repeat, others may have done so every time, by chance.
        if (
            varied
            and not strict
            and array.call != "Size"
            and not all(map(_always_different, varied))
        ):
            residual = all(tokens[index].slack < math.inf for index in array.elements)
            for index in array.elements:
                tokens[index] = tokens[index]._replace(
                    slack=_LARGEST_RESIDUAL if residual else math.inf
                )
    return samples[0].with_tokens(tokens)


def _collapsed(reading: Reading, loose: Sequence[bool], uniform: Sequence[bool]) -> Reading:
    """With each loose array as its kind and sizes; and its extremes, if it is `uniform`."""
    tokens: list[Token] = []
    arrays: list[Array] = []
    done = 0
    for count, array in enumerate(reading.arrays):
        tokens += reading.tokens[done : array.start]
        at, done = len(tokens), array.end
        offset = reading.tokens[array.start].offset
        if not loose[count]:
            tokens += reading.tokens[array.start : array.end]
            elements = tuple(index - array.start + at for index in array.elements)
            arrays.append(replace(array, start=at, end=len(tokens), elements=elements))
        elif array.shape is None:
            tokens.append(Token("cut", "...", offset))
        else:
            tokens += [Token("mark", "[", offset), Token("mark", array.kind, offset)]
            tokens += [Token("int", str(size), offset, size) for size in array.shape]
            if uniform[count]:
                values = sorted((reading.tokens[index] for index in array.elements), key=_size)
                tokens += values[:1] + values[-1:]
            tokens.append(Token("mark", "]", offset))
    return replace(reading, tokens=(*tokens, *reading.tokens[done:]), arrays=tuple(arrays))


def _ends(want: Reading, samples: Sequence[Reading]) -> tuple[Reading, Reading]:
    """Where even the form varies, the start and the end that all runs share are the claims."""
    shortest = min(len(sample.tokens) for sample in samples)
    parts: list[list[Token]] = []
    for places in (range(shortest), range(-1, -shortest - 1, -1)):
        part: list[Token] = []
        for place in places[: shortest - sum(map(len, parts))]:
            column = [sample.tokens[place] for sample in samples]
            if len(set(_outline(column))) > 1 or not _steady(column):
                break
            part.append(_loosened(column))
        parts.append(part)
    head, tail = parts[0], parts[1][::-1]
    shown = list(want.tokens)
    cuts = [index for index, token in enumerate(shown) if token.kind == "cut"]
    if cuts:
        head, tail = head[: cuts[0]], tail[max(0, len(tail) - (len(shown) - cuts[-1] - 1)) :]
    ours = shown[: len(head)] + shown[max(len(head), len(shown) - len(tail)) :]
    return Reading(want.text, tuple(ours), ()), Reading(samples[0].text, (*head, *tail), ())


def structure_difference(
    want: Reading, samples: Sequence[Reading], compare: Compare, strict: bool = False
) -> str | None:
    """What the docs show that no run does, apart from what varied; None where there is nothing.

    With `strict`, every element that has not varied yet is a claim: a reason to try more seeds.
    """
    columns = columns_of(samples)
    if columns is None:
        # An empty tensor is printed with other traits, and without its other dimensions.
        filled = [s for s in samples if all(array.elements for array in s.arrays)] or samples
        if len(filled) < len(samples):
            # A few filled tensors are too few to tell which of their numbers are constant.
            enough = strict or len(filled) >= _MANY // 2
            loosest = (s for s in samples if not (enough and s in filled))
            if any(compare(want, without_values(sample)).holds for sample in loosest):
                return None
        if {len(sample.arrays) for sample in filled} == {len(want.arrays)}:
            shapes = zip(*([array.shape for array in s.arrays] for s in samples), strict=False)
            loose = [len(set(seen)) > 1 for seen in shapes] + [True] * len(want.arrays)
            uniform = [
                len({s.tokens[i].value for s in filled for i in s.arrays[count].elements}) == 1
                for count in range(len(want.arrays))
            ]
            collapsed = [_collapsed(sample, loose, uniform) for sample in filled]
            if columns := columns_of(collapsed):
                want, samples = _collapsed(want, loose, uniform), collapsed
    if columns is None:
        want, template = _ends(want, samples)
    else:
        template = _template(samples, columns, strict)
    comparison = compare(want, template)
    return None if comparison.holds else describe(want, template, comparison)


def with_documented_values(want: str, outputs: Sequence[str]) -> str | None:
    """The first output with the documented values where it varies; None where they do not fit."""
    documented, *runs = (_VALUE.split(text) for text in (want, *outputs))
    if len(documented) != len(runs[0]) or any(run[::2] != runs[0][::2] for run in runs):
        return None
    places = zip(documented, *runs, strict=True)
    return "".join(
        shown if len({*map(str.strip, seen)}) > 1 else seen[0] for shown, *seen in places
    )


def with_spread(centre: Reading, jittered: Sequence[Reading]) -> tuple[Reading, bool] | None:
    """Allow each number the spread that rounded inputs cause; None where the form changes.

    The flag says whether the result still pins the values down.
    """
    columns = columns_of([centre, *jittered])
    if columns is None:
        return None
    tokens, tight, loose = [], 0, 0
    for column in columns:
        token = column[0]
        if token.kind in ("float", "complex") and all(cmath.isfinite(t.value) for t in column):
            spread = max(_distance(other, token) for other in column)
            slack = 2 * spread + max(abs(other.unit) for other in column) + 1e-5
            if spread > _size(token) / 4:
                slack = max(slack, _RESIDUAL) if spread < _LARGEST_RESIDUAL else math.inf
            token = token._replace(slack=slack)
        elif not _steady(column):
            token = _free(token)
        if token.kind in NUMERIC:
            says_nothing = token.slack > _size(token) / 2 and token.slack > 0
            tight, loose = tight + (not says_nothing), loose + says_nothing
        tokens.append(token)
    return centre.with_tokens(tokens), tight > 0 or not loose
