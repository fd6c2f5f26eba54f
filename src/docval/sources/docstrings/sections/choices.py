"""Reads the options that an item of `Args` offers, such as `"mean"` and `"sum"`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from docval.core.sections import Choices
from docval.sources.docstrings.sections.reading import Item
from docval.sources.docstrings.sections.words import without_roles

_QUOTED = r"""(?:'[\w+-]+'|"[\w+-]+")"""
#: A row of them, or one that starts a bullet.
_OFFERED = re.compile(
    rf"{_QUOTED}(?:(?: \([^()]*\))?(?:,? (?:or|and) | ?[,|/] ?){_QUOTED})+|(?<= [-*] ){_QUOTED}"
)
_WITHHELD = re.compile(r"\b(?:not|no longer|except|removed|unsupported|future)\b", re.IGNORECASE)
_MOST_OPTIONS = 12


def choices_of(items: Sequence[Item]) -> Iterator[Choices]:
    """Each one's `offset` is its line."""
    names = {item.name for item in items}
    for item in items:
        options: list[str] = []
        for sentence in without_roles(item.text).split(". "):
            for row in _OFFERED.finditer(sentence):
                # "Used if mode is 'min' or 'max'" offers the options of another parameter.
                near = set(re.findall(r"\w+", sentence[: row.start()])[-4:]) - {item.name}
                if names.isdisjoint(near) and not _WITHHELD.search(sentence):
                    options += (it[1:-1] for it in re.findall(_QUOTED, row[0]))
        if 1 < len(set(options)) <= _MOST_OPTIONS:
            yield Choices(item.line, item.name, tuple(dict.fromkeys(options)))
