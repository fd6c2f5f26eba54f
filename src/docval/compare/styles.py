"""Writes what a statement showed in the loose style of a comment, so that the two can be compared.

The result is also what `docval fix` puts in the comment.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from docval.core.claims import Shape
from docval.core.reprs import NUMBER, is_call, values_in

_LEAF = re.compile(rf"(?<![\w.])(?:True|False|{NUMBER})(?!\w)")
_TRAIT = re.compile(r",\s+(?:dtype|device|requires_grad|grad_fn)=(?:<[^>]*>|[^,()]+)")
_WRAPPED = re.compile(r"(?:tensor|array|torch\.Size|np\.(?:float|u?int)\d+)\(([^()]*)\)")
_PARAMETER = re.compile(r"Parameter containing:\s+")
_Edit = tuple[int, int, str]


def restyled(want: str, got: str, same_form: bool = False) -> list[str]:
    """The values in `got`, written as `want` is: one text for each choice of them.

    There is none where `got` is another kind of thing; with `same_form`, or has another shape.
    """
    got = got.strip()
    wanted, found = values_in(want), values_in(got)
    if want[:1] in "'\"" and not any(got[start] in "'\"" for start, _ in found):
        return [] if is_call(got) else [f"{want[0]}{got}{want[0]}"]
    if len(wanted) > len(found) == 1 and got[0] in "([":
        return restyled(want, got[1:-1], same_form)
    # The numbers in the repr of a module are no values of their own.
    if re.search(r"\w\(", _edited(got, [(*span, "") for span in found])):
        return []
    texts = []
    for first in range(len(found) - len(wanted), -1, -1):
        shown = (got[start:end] for start, end in found[first:])
        values = [_value(want[a:b], next(shown), same_form) for a, b in wanted]
        if wanted and all(values):
            texts.append(
                _edited(want, [(*s, v or "") for s, v in zip(wanted, values, strict=True)])
            )
    return texts


def _value(want: str, got: str, same_form: bool) -> str | None:
    if not _PARAMETER.match(want) and _PARAMETER.match(got):
        got = _TRAIT.sub("", _PARAMETER.sub("", got))
    if is_call(want):
        return got if _TRAIT.search(want) else _TRAIT.sub("", got)
    data = _WRAPPED.sub(r"\1", _TRAIT.sub("", got))
    if "None" in (want, got):
        return None if same_form else data
    if _is_numeric(want) != _is_numeric(data):
        return None
    if not _is_numeric(want):
        return None if is_call(got) else got
    old, new = list(_LEAF.finditer(want)), _LEAF.findall(data)
    if old and new and old[0][0].isalpha() != new[0].isalpha() and _LEAF.fullmatch(want):
        return _like(want, new[0]) if {want, new[0]} & {"nan", "inf"} and len(new) == 1 else None
    if _nesting(want) == _nesting(data) or len(old) == len(new) == 1:
        pairs = zip(old, new, strict=True)
        return _edited(want, [(*leaf.span(), _like(leaf[0], value)) for leaf, value in pairs])
    if _LEAF.fullmatch(want):  # `# 0` for a tensor of zeros
        return _like(want, new[0]) if len(set(new)) == 1 and not same_form else None
    return None if same_form else _LEAF.sub(lambda m: _like(old[0][0] if old else "", m[0]), data)


def _is_numeric(text: str) -> bool:
    return not _LEAF.sub("", text).strip("()[],. \n")


def _nesting(text: str) -> str:
    return re.sub(r"[\s,]", "", _LEAF.sub("0", text)).replace("(", "[").replace(")", "]")


def _like(model: str, number: str) -> str:
    """A whole number with or without its point, as `model` has it."""
    whole = re.fullmatch(r"([-+]?\d+)(\.0*)?", number)
    if not whole or model.isalpha():
        return number
    if model.lstrip("+-").isdigit():
        return whole[1]
    return number if whole[2] else f"{number}."


def hides_floats(want: str, got: str) -> bool:
    """Whether `want` is a list of whole numbers for floats, as `[0, 1]` for `tensor([0., 1.])`."""
    whole = [all(n.lstrip("+-").isdigit() for n in _LEAF.findall(text)) for text in (want, got)]
    return want.startswith("[") and _is_numeric(want) and whole == [True, False]


def as_floats(text: str) -> str:
    return _LEAF.sub(lambda leaf: leaf[0] + "." * leaf[0].lstrip("+-").isdigit(), text)


def _edited(text: str, edits: Sequence[_Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def with_shapes(
    text: str, shapes: Sequence[Shape], actual: Sequence[Sequence[int] | None], same_rank: bool
) -> str | None:
    """`text`, with the sizes that are not the actual ones put right.

    None where its shapes are not those of these values; with `same_rank`, or are of another rank.
    """
    ranks = [len(sizes) for sizes in actual if sizes is not None]
    # `(values, indices)` names the results.
    lists_values = len(shapes) == 1 and len(shapes[0].axes) == len(actual) > 1
    if not ranks or (lists_values and len(actual) not in ranks):
        return None
    if len(shapes) < len(actual):
        actual = [sizes for sizes in actual if sizes is not None]
    choices = []
    for chosen in itertools.combinations(actual, len(shapes)):
        pairs = zip(shapes, chosen, strict=True)
        parts = [[] if a is None else _corrections(text, s, a, same_rank) for s, a in pairs]
        if None not in parts:
            choices.append([edit for part in parts for edit in part or ()])
    if not choices:
        return None
    return _edited(text, min(choices, key=lambda edits: sum(len(new) + 1 for *_, new in edits)))


def _corrections(
    text: str, shape: Shape, actual: Sequence[int], same_rank: bool
) -> list[_Edit] | None:
    axes = shape.axes
    gaps = [index for index, axis in enumerate(axes) if axis.repeats]
    numbered = any(axis.size is not None for axis in axes)
    if gaps and len(actual) >= len(axes) - len(gaps):
        pairs = [*zip(axes[: gaps[0]], actual, strict=False)]
        pairs += zip(axes[: gaps[-1] : -1], reversed(actual), strict=False)
    elif len(axes) == len(actual):
        pairs = [*zip(axes, actual, strict=True)]
    elif same_rank or (not numbered and list(actual) == [len(axes)]):  # `(h, w)` names elements.
        return None
    elif shape.separator and len(axes) < len(actual):  # `3x32x32` leaves the batch out.
        pairs = [*zip(reversed(axes), reversed(actual), strict=False)]
        if not numbered:
            return None
    else:
        comma = "," * (len(actual) == 1 and text[shape.end : shape.end + 1] == ")")
        return [(shape.start, shape.end, (shape.separator or ", ").join(map(str, actual)) + comma)]
    return [(a.start, a.end, str(size)) for a, size in pairs if a.size not in (None, size)]
