"""Maps a run-time docstring to the file and lines where its text is written."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from docval.collect.literals import Literal, literals_of, squeeze


@dataclass(frozen=True)
class Place:
    #: The literal that holds most of the examples comes first.
    literals: tuple[Literal, ...]
    #: The true line of each line of the docstring.
    numbers: tuple[int, ...]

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
    def __init__(self, package_files: Callable[[], Iterable[str]]) -> None:
        self._package_files = package_files
        self._indexes: dict[tuple[str, ...] | None, _Index] = {}

    def locate(self, doc: str, clues: Clues) -> Place | None:
        texts = [squeeze(text) for text in doc.split("\n")]
        key = tuple(filter(None, texts))
        for files in (clues.files, None):
            if same := self._index(files).by_key.get(key):
                literal = max(same, key=lambda literal: _nearness(literal, clues))
                return Place((literal,), _spread(texts, literal.numbers))
        # The text was put together at run time.
        near, far = (self._index(files).best(key, clues) for files in (clues.files, None))
        best = near if near and (not far or _shared(near, key) >= _shared(far, key)) else far
        return _assembled(texts, key, best, self._index((best.file,)), clues) if best else None

    def _index(self, files: tuple[str, ...] | None) -> _Index:
        if files not in self._indexes:
            self._indexes[files] = _Index(self._package_files() if files is None else files)
        return self._indexes[files]


class _Index:
    def __init__(self, files: Iterable[str]) -> None:
        self.literals = [literal for file in files for literal in literals_of(file)]
        self.by_key: dict[tuple[str, ...], list[Literal]] = {}
        for literal in self.literals:
            self.by_key.setdefault(literal.key, []).append(literal)
        self._by_line: dict[str, list[Literal]] = {}

    def best(self, key: Sequence[str], clues: Clues) -> Literal | None:
        """The literal that most of the examples in `key` come from."""
        if not self._by_line:
            for literal in self.literals:
                for text in set(map(_unbraced, literal.key)):
                    self._by_line.setdefault(text, []).append(literal)
        votes: Counter[Literal] = Counter()
        for text in dict.fromkeys(map(_unbraced, key)):
            for literal in self._by_line.get(text, ()):
                votes[literal] += len(text)
        # A template whose every line has a field gets no vote.
        fitting = [literal for literal in votes if _is_source_of(literal, key)] or [
            literal for literal in self.literals if _is_template_of(literal, key)
        ]
        return max(fitting, key=lambda it: (votes[it], _nearness(it, clues)), default=None)


_FIELD = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[sdr]|\$\{?\w+\}?")


def _unbraced(text: str) -> str:
    """A line, the same before and after `str.format` or `%` halves its braces or percent signs."""
    return re.sub(r"([{}%])\1+", r"\1", text) if "{" in text or "}" in text or "%" in text else text


def _shared(literal: Literal, key: Sequence[str]) -> int:
    return sum(map(len, set(map(_unbraced, key)) & set(map(_unbraced, literal.key))))


def _prompts(key: Sequence[str]) -> list[str]:
    return [text for text in key if text.startswith(">>>")]


def _fills(template: str, text: str) -> bool:
    """Whether a line can be the template's line with its fields filled in."""
    if _unbraced(template) == _unbraced(text):
        return True
    first, *others = map(_unbraced, _FIELD.split(template))
    text = _unbraced(text)
    if not others or not text.startswith(first) or not text.endswith(others[-1]):
        return False
    position = len(first)
    for part in others:
        if (found := text.find(part, position)) < 0:
            return False
        position = found + len(part)
    return True


def _explained(literal: Literal, key: Sequence[str]) -> list[bool]:
    """For each prompt line of a literal, whether the docstring has it."""
    prompts = _prompts(key)
    exact = set(prompts)
    return [
        template in exact or any(_fills(template, text) for text in prompts)
        for template in _prompts(literal.key)
    ]


def _is_source_of(literal: Literal, key: Sequence[str]) -> bool:
    explained = _explained(literal, key)
    if all(explained):
        return True
    # The docstring was edited after the fact, as by `replace`, so most other lines must agree.
    return 2 * _shared(literal, key) > sum(map(len, set(literal.key)))


def _is_template_of(literal: Literal, key: Sequence[str]) -> bool:
    prompts = _prompts(literal.key)
    return len(prompts) == len(_prompts(key)) and all(map(_fills, prompts, _prompts(key)))


def _nearness(literal: Literal, clues: Clues) -> tuple[bool, int, bool, bool]:
    """Breaks ties between equal literals."""
    own = literal.file in clues.files[:1]
    distance = literal.lines[0].number - clues.line if own and clues.line else -1
    named = (
        bool(clues.name) and re.search(rf"\b{re.escape(clues.name)}\b", literal.lead) is not None
    )
    return distance >= 0, -max(distance, 0), literal.definition == clues.name and own, named


def _assembled(
    texts: list[str], key: tuple[str, ...], first: Literal, index: _Index, clues: Clues
) -> Place:
    numbers: list[int | None] = [None] * len(key)
    literals: list[Literal] = []
    literal: Literal | None = first
    while literal and literal not in literals:
        literals.append(literal)
        _align(key, literal, numbers)
        left = [text for text, number in zip(key, numbers, strict=True) if number is None]
        literal = index.best(left, clues) if _prompts(left) else None
    known = next((number for number in numbers if number), first.numbers[0])
    # A line that was filled in stands where the field does.
    filled = [known := number or known for number in numbers]
    return Place(tuple(literals), _spread(texts, filled))


def _align(key: tuple[str, ...], literal: Literal, numbers: list[int | None]) -> None:
    ours = [
        _unbraced(text) if number is None else "" for text, number in zip(key, numbers, strict=True)
    ]
    matcher = difflib.SequenceMatcher(None, ours, list(map(_unbraced, literal.key)), autojunk=False)
    for tag, start, end, other, other_end in matcher.get_opcodes():
        if tag == "equal" or (tag == "replace" and end - start == other_end - other):
            for offset in range(end - start):
                numbers[start + offset] = numbers[start + offset] or literal.numbers[other + offset]
        elif tag == "replace":
            for index in range(start, end):
                fits = (i for i in range(other, other_end) if _fills(literal.key[i], key[index]))
                if (match := next(fits, None)) is not None and numbers[index] is None:
                    numbers[index] = literal.numbers[match]
                    other = match + (not _FIELD.fullmatch(literal.key[match]))


def _spread(texts: list[str], numbers: Sequence[int]) -> tuple[int, ...]:
    """Extend the numbers of the lines with text to the blank ones."""
    remaining = iter(numbers)
    number = numbers[0] - 1
    return tuple(number := next(remaining) if text else number + 1 for text in texts)
