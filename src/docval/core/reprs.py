"""Tells a value, as Python, torch or NumPy print it, from prose."""

from __future__ import annotations

import re

NUMBER = r"[-+]?(?:(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?j?|nan|inf)"
_STRING = r"""b?'[^'\n]*'|b?"[^"\n]*\""""
_DTYPE = r"torch\.(?:b?float|u?int|complex|bool|long|double|half|strided|sparse)\w*"
_OBJECT = r"<(?:class '[\w.]+'|[\w. ]+ at 0x[\w.]+|\w+Backward\w*)>"
_CALL = (
    r"(?:Parameter containing:\s+)?"
    r"(?:tensor|array|torch\.Size|torch\.return_types\.\w+|np\.(?:float|u?int)\d+|device|dtype"
    r"|dict_keys|odict_keys|OrderedDict)\("
)
_ATOM = re.compile(rf"(?:{_STRING}|{_DTYPE}|{_OBJECT}|True|False|None|{NUMBER})(?!\w|\.\d)")
_OPENING = re.compile(rf"{_CALL}|[(\[{{]")
_INSIDE = re.compile(
    rf"(?P<opens>{_OPENING.pattern})|(?P<closes>[)\]}}])|\.\.\.|[\s,:]+"
    rf"|(?:dtype|device|grad_fn|layout)=(?:<[^>\n]*>|[\w.]+(?![\w(])|{_STRING})|\w+=|{_ATOM.pattern}"
)
_WORD = re.compile(r"\w[\w.]*(?:\([^()]*\))?|.", re.DOTALL)
_SEPARATOR = re.compile(r",? +|,")
#: Longer texts are compared as they are. It keeps the search for values quick.
_LONGEST = 4000


def value_end(text: str, start: int = 0) -> int | None:
    """Where the value ends that begins at `start`; None if none does."""
    if atom := _ATOM.match(text, start):
        return atom.end()
    if not _OPENING.match(text, start):
        return None
    depth, position = 0, start
    while part := _INSIDE.match(text, position):
        depth += bool(part["opens"]) - bool(part["closes"])
        position = part.end()
        if not depth:
            return position
    return None


def values_end(text: str, start: int = 0) -> int | None:
    """Where a row of values ends, as `print` gives one: `tensor(1.) True`."""
    end = value_end(text, start)
    while end and (gap := _SEPARATOR.match(text, end)) and (later := value_end(text, gap.end())):
        end = later
    return end


def is_values(text: str) -> bool:
    """Whether a text is nothing but values."""
    text = " ".join(text.split())
    return values_end(text) == len(text)


def is_call(value: str) -> bool:
    """Whether a value names its type, as `tensor([1])` does."""
    return bool(re.match(_CALL, value))


def values_in(text: str) -> list[tuple[int, int]]:
    """The span of each value in a text that may hold labels too."""
    spans, position = [], 0
    while position < len(text) <= _LONGEST:
        if end := value_end(text, position):
            spans.append((position, end))
        word = _WORD.match(text, position)
        position = end or (word.end() if word else len(text))
    return spans
