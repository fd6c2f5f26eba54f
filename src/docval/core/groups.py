"""Reads an `ExceptionGroup` out of the boxes in which Python prints it."""

from __future__ import annotations

import re

_START = re.compile(
    r"^([ \t]*+)(?:\+ Exception Group Traceback |\| [\w.]*Group\b)[^\n]*+", re.MULTILINE
)
_DIVIDER = re.compile(r"^[ \t]*+\+[-+]++[^\n]*+\n?", re.MULTILINE)
_MARGIN = re.compile(r"^[ \t]*+[|+](?: |$)(?:Exception Group (?=Traceback ))?", re.MULTILINE)


def unboxed(text: str) -> list[str]:
    """The group as a plain traceback, then each of its members; the text alone if it has none."""
    starts = list(_START.finditer(text))
    if not starts:
        return [text]
    # Groups that only led to the last one come before it, at the same depth.
    outermost = [start for start in starts if start[1] == starts[0][1]]
    headers = [start for start in outermost if "+ Exception" in start[0]]
    boxes = _DIVIDER.split(text[(headers or outermost)[-1].start() :])
    group, *members = (_MARGIN.sub("", box).strip("\n") for box in boxes)
    return [text[: starts[0].start()] + group, *filter(str.strip, members)]
