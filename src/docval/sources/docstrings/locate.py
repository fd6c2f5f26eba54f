"""Maps a run-time docstring to the file and lines where its text is written."""

from __future__ import annotations

import bisect
import difflib
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from docval.sources.docstrings.literals import Literal, key_of, literals_of

#: What `str.format`, `%` and `string.Template` fill in.
_FIELD = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[sdr]|\$\{?\w+\}?")
#: How many of the literals that share lines with a docstring are examined closely.
_SHORTLIST = 6


@dataclass(frozen=True)
class Place:
    #: The literal that holds most of the examples comes first.
    literals: tuple[Literal, ...]
    #: The true line of each line of the docstring.
    numbers: tuple[int, ...]
    #: The docstring is that literal and nothing else.
    verbatim: bool

    @classmethod
    def of(cls, literal: Literal) -> Place:
        """That of a text which is read as it is written."""
        return cls((literal,), tuple(line.number for line in literal.lines), True)

    @property
    def file(self) -> str:
        return self.literals[0].file


@dataclass(frozen=True)
class Clues:
    """What an object tells of where its docstring may be."""

    name: str
    #: The likeliest first.
    files: tuple[str, ...]
    #: Of its definition, in the first file.
    line: int | None = None


class Locator:
    def __init__(self, package_files: Callable[[], Iterable[str]], sections: bool) -> None:
        self._package_files = package_files
        self._sections = sections
        self._indexes: dict[tuple[str, ...] | None, _Index] = {}

    def locate(self, doc: str, clues: Clues) -> Place | None:
        texts = doc.split("\n")
        key = key_of(texts)
        near = self._index(clues.files)
        named = None if clues.line else near.by_definition.get((clues.name, key))
        same = named or near.by_key.get(key)
        best = None if same else near.best(key, clues)
        if not same and not (best and _is_template_of(best, key) and best.follows(clues.name)):
            same = self._index(None).by_key.get(key)
            far = None if same else self._index(None).best(key, clues)
            if far and (not best or _shared(far, key) > _shared(best, key)):
                best = far
        if same:
            literal = _nearest(same, clues)
            return Place((literal,), _spread(texts, literal.numbers), True)
        return self._assembled(texts, key, best, clues) if best else None

    def _index(self, files: tuple[str, ...] | None) -> _Index:
        if files not in self._indexes:
            searched = self._package_files() if files is None else files
            literals = [it for file in searched for it in literals_of(file, self._sections)]
            self._indexes[files] = _Index(literals)
        return self._indexes[files]

    def _assembled(
        self, texts: list[str], key: tuple[str, ...], first: Literal, clues: Clues
    ) -> Place:
        """Place a docstring that was formatted, or joined from several literals of a file."""
        numbers: list[int | None] = [None] * len(key)
        literals: list[Literal] = []
        literal: Literal | None = first
        while literal and literal not in literals:
            literals.append(literal)
            _align(key, literal, numbers)
            left = [text for text, number in zip(key, numbers, strict=True) if number is None]
            literal = self._index((first.file,)).best(left, clues) if _prompts(left) else None
        known = next((number for number in numbers if number), first.numbers[0])
        # A line that was filled in stands where its field does.
        filled = [known := number or known for number in numbers]
        return Place(tuple(literals), _spread(texts, filled), False)


class _Index:
    def __init__(self, literals: list[Literal]) -> None:
        self.literals = literals
        self.by_key: dict[tuple[str, ...], list[Literal]] = {}
        self.by_definition: dict[tuple[str, tuple[str, ...]], list[Literal]] = {}
        for literal in self.literals:
            self.by_key.setdefault(literal.key, []).append(literal)
            self.by_definition.setdefault((literal.definition, literal.key), []).append(literal)

    @functools.cached_property
    def by_line(self) -> dict[str, list[Literal]]:
        index: dict[str, list[Literal]] = {}
        for literal in self.literals:
            for text in set(literal.key):
                index.setdefault(text, []).append(literal)
        return index

    @functools.cached_property
    def templates(self) -> list[Literal]:
        return [it for it in self.literals if any(map(_FIELD.search, it.prompts))]

    def best(self, key: Sequence[str], clues: Clues) -> Literal | None:
        """The literal that most of the examples in `key` come from."""
        lines = [text for text in dict.fromkeys(key) if text in self.by_line]
        # Lines that many docstrings share say little, and are slow to count.
        rare = [text for text in lines if len(self.by_line[text]) <= _SHORTLIST]
        votes: Counter[Literal] = Counter()
        for text in rare if _prompts(rare) else lines:
            for literal in self.by_line[text]:
                votes[literal] += len(text) * (10 if text[0] == ">" else 1)
        shortlist = [literal for literal, _ in votes.most_common(_SHORTLIST)]
        shortlist += (it for it in votes if it not in shortlist and it.follows(clues.name))
        fitting = [literal for literal in shortlist if _is_source_of(literal, key)]
        # A template whose every line has a field gets no vote.
        fitting = fitting or [it for it in self.templates if _is_template_of(it, key)]

        def merit(literal: Literal) -> tuple[object, ...]:
            whole = _is_template_of(literal, key)
            return whole, votes[literal], _nearness(literal, clues), len("".join(literal.key))

        return max(fitting, key=merit, default=None)


def _shared(literal: Literal, key: Sequence[str]) -> int:
    return sum(map(len, set(key).intersection(literal.key)))


def _prompts(key: Sequence[str]) -> list[str]:
    return [text for text in key if text.startswith(">>>")]


@functools.lru_cache(4096)
def _fixed_parts(template: str) -> list[str]:
    return _FIELD.split(template)


def _fills(template: str, text: str) -> bool:
    """Whether a line can be the template's line with its fields filled in."""
    if template == text:
        return True
    first, *others = _fixed_parts(template)
    if not others or not text.startswith(first) or not text.endswith(others[-1]):
        return False
    position = len(first)
    for part in others:
        if (found := text.find(part, position)) < 0:
            return False
        position = found + len(part)
    return True


def _is_template_of(literal: Literal, key: Sequence[str]) -> bool:
    templates, prompts = literal.prompts, _prompts(key)
    return len(templates) == len(prompts) and all(map(_fills, templates, prompts))


def _is_source_of(literal: Literal, key: Sequence[str]) -> bool:
    templates, prompts = literal.prompts, _prompts(key)
    left = set(templates).difference(prompts)
    if templates and all(any(_fills(template, text) for text in prompts) for template in left):
        return True
    # The docstring was edited after the fact, as by `replace`, so most of it must agree.
    agreeing = 2 * _shared(literal, key) > sum(map(len, set(literal.key)))
    return agreeing and (len(left) < len(set(templates)) or len(templates) == len(prompts))


def _nearest(equals: list[Literal], clues: Clues) -> Literal:
    """The one among equal literals that is the object's. Generated code has thousands."""
    if len(equals) == 1:
        return equals[0]
    if clues.line and equals[0].file == equals[-1].file and equals[0].file in clues.files[:1]:
        below = bisect.bisect_left(equals, clues.line, key=lambda literal: literal.start)
        if below < len(equals):
            return equals[below]
    return max(equals, key=lambda literal: _nearness(literal, clues))


def _nearness(literal: Literal, clues: Clues) -> tuple[bool, int, bool, bool]:
    """Breaks ties between equal literals."""
    own = literal.file in clues.files[:1]
    distance = literal.start - clues.line if own and clues.line else -1
    defined = own and literal.definition == clues.name
    return distance >= 0, -max(distance, 0), defined, literal.follows(clues.name)


def _align(key: tuple[str, ...], literal: Literal, numbers: list[int | None]) -> None:
    """Give the lines of `key` that have no number yet those of the literal's matching lines."""
    ours = ["" if number else text for text, number in zip(key, numbers, strict=True)]
    matcher = difflib.SequenceMatcher(None, ours, literal.key, autojunk=False)
    for tag, start, end, other, other_end in matcher.get_opcodes():
        if tag == "equal" or (tag == "replace" and end - start == other_end - other):
            for offset in range(end - start):
                numbers[start + offset] = numbers[start + offset] or literal.numbers[other + offset]
        elif tag == "replace":
            for index in range(start, end):
                fits = [i for i in range(other, other_end) if _fills(literal.key[i], key[index])]
                # A line that is nothing but a field fits anything, and may fill several lines.
                fixed = [i for i in fits if not _FIELD.fullmatch(literal.key[i])]
                if fits and not numbers[index] and (fixed or not key[index].startswith(">>>")):
                    other = (fixed or fits)[0]
                    numbers[index] = literal.numbers[other]
                    other += bool(fixed)


def _spread(texts: list[str], numbers: Sequence[int]) -> tuple[int, ...]:
    """Extend the numbers of the lines with text to the blank ones."""
    remaining = iter(numbers)
    number = max(numbers[0] - 2, 0)
    return tuple(number := next(remaining) if text.strip() else number + 1 for text in texts)
