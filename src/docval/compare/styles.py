"""Writes what a statement showed in the loose style of a comment, so that the two can be compared.

The result is also what `docval fix` puts in the comment.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal

from docval.core.reprs import NUMBER, is_call, values_in

_LEAF = re.compile(rf"(?<![\w.])(?:True|False|{NUMBER})(?!\w)")
_TRAIT = re.compile(r",\s+(?:dtype|device|requires_grad|grad_fn)=(?:<[^>]*>|[^,()]+)")
_WRAPPED = re.compile(r"(?:tensor|array|torch\.Size|np\.(?:float|u?int)\d+)\(([^()]*)\)")
_PARAMETER = re.compile(r"Parameter containing:\s+")
#: `7,850`, `1_000` and `1.2M`.
COUNT = re.compile(r"(?P<digits>\d{1,3}(?:[,_]\d{3})+|\d+(?:\.\d+)?)(?P<unit>[kKMB]| ?[mb]illion)?")
_UNITS = {"k": 1e3, "m": 1e6, "b": 1e9}
#: An approximate number holds within the first of these shares, and is wrong beyond the second.
_NEAR, _FAR = 0.05, 0.1
#: Such a small number says no more than that the result is nearly zero.
_TINY = 1e-4
Edit = tuple[int, int, str]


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
    if re.search(r"\w\(", edited(got, [(*span, "") for span in found])):
        return []
    texts, alike = [], []
    for first in range(len(found) - len(wanted), -1, -1):
        pairs = [
            (want[a:b], got[c:d]) for (a, b), (c, d) in zip(wanted, found[first:], strict=False)
        ]
        values = [_value(*pair, same_form) for pair in pairs]
        if wanted and all(values):
            texts.append(edited(want, [(*s, v or "") for s, v in zip(wanted, values, strict=True)]))
            if all(_kind(ours) == _kind(theirs) for ours, theirs in pairs):
                alike.append(texts[-1])
    return alike or texts


def _kind(value: str) -> tuple[str, bool]:
    """In `3 0.25 tensor([1])`, each value is of another kind, so a comment can mean only one."""
    opening = re.match(r"[\w.]*[(\[{]|", value)
    return opening[0] if opening else "", any("." in leaf for leaf in _LEAF.findall(value))


def as_count(want: str, got: str) -> str | None:
    """The one number in `got`, written as a count such as `7,850` or `1.2M` is."""
    count, numbers = COUNT.fullmatch(want), _LEAF.findall(re.sub(r"(?<=\d)[,_](?=\d{3})", "", got))
    if not count or len(numbers) != 1 or not re.fullmatch(r"\d+\.?\d*", numbers[0]):
        return None
    number = float(numbers[0])
    if not count["unit"]:
        return f"{number:{'_' if '_' in want else ','}.0f}" if number.is_integer() else None
    # The code may have divided already.
    scale = _UNITS[count["unit"].strip()[0].lower()] if number >= 1000 else 1
    return f"{number / scale:.{len(count['digits'].partition('.')[2])}f}{count['unit']}"


def is_near(want: str, got: str) -> bool | None:
    """Whether the numbers of two texts of one form are about the same; None if neither is plain."""
    ours, theirs = (
        re.findall(NUMBER, re.sub(r"(?<=\d)[,_](?=\d{3})", "", text)) for text in (want, got)
    )
    verdicts: set[bool | None] = {len(ours) == len(theirs)}
    for written, actual in zip(ours, theirs, strict=False):
        size, distance = abs(complex(written)), abs(complex(written) - complex(actual))
        # The last digit that counts: the 5 of `7500` and of `0.25`.
        number = Decimal(written.rstrip("j"))
        place = (number if "." in written else number.normalize()).as_tuple().exponent
        unit = float(f"1e{place}") if isinstance(place, int) else 0
        if written == actual or distance <= max(unit / 2, _NEAR * size, _TINY * (size < _TINY)):
            continue
        verdicts.add(None if distance <= max(unit, _FAR * size) else False)
    return False if False in verdicts else None if None in verdicts else True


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
    # `3` may stand for `[3]`. But for a plain 3, `[3]` may be a citation.
    lone = len(old) == len(new) == 1 and not (same_form and want[0] in "([")
    if _nesting(want) == _nesting(data) or lone:
        pairs = zip(old, new, strict=True)
        return edited(want, [(*leaf.span(), _like(leaf[0], value)) for leaf, value in pairs])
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
    """Whether `want` has whole numbers for floats, as `[0, 1]` for `tensor([0., 1.])`."""
    whole = [all(n.lstrip("+-").isdigit() for n in _LEAF.findall(text)) for text in (want, got)]
    fractions = re.search(r"\d\.\d*[1-9]|\de-", got)
    return _is_numeric(want) and whole == [True, False] and bool(want[0] == "[" or fractions)


def as_floats(text: str) -> str:
    return _LEAF.sub(lambda leaf: leaf[0] + "." * leaf[0].lstrip("+-").isdigit(), text)


def edited(text: str, edits: Sequence[Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text
