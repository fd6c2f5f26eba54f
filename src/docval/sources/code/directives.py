"""Reads directive comments such as `# docval: +SKIP`, and tracks which are in force."""

from __future__ import annotations

import difflib
import functools
import math
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from docval.core.conditions import problem
from docval.core.config import CHECKS, Settings
from docval.core.dialects import DIALECTS, FLAGS, Dialect
from docval.core.model import Level, Severity, UsageError
from docval.core.setting_types import suggest
from docval.sources.code.blocks import Directive, Problem
from docval.sources.source import Line

_LEVELS: dict[str, Level] = {"IGNORE": "off", "NOTE": "note"}
NAMES = FLAGS | {"REQUIRES", "TIMEOUT", *_LEVELS}

_PREFIXES = ("docval", "doctest", "xdoctest")
# A quoted one is only mentioned.
_MARK = re.compile(r"(?<![`'\"])#\s*(docval|x?doctest|x?doc)\s*:\s*", re.IGNORECASE)
_NEAR_MARK = re.compile(r"(?<![`'\"])#\s*(\w{4,9})\s*:?\s*[+-]([A-Z_]{3,})")
_NAME = re.compile(r"[\s,]*([+-]?)\s*(\w+)")
_PARENTHESIS = re.compile(r"""\s*\((?:\s*(?:reason\s*=\s*)?(["'])(.*?)\1\s*\))?""")


def read_comment(comment: Line, own_line: bool, dialect: Dialect) -> Iterator[Directive | Problem]:
    marks = list(_MARK.finditer(comment.text))
    if not marks:
        yield from _misspelled_mark(comment, dialect)
    for mark in marks:
        prefix, text = mark[1].lower(), comment.text[mark.end() :]
        if prefix in ("doc", "xdoc") and not _begins_with_directive(text):
            continue  # prose
        if dialect.grammar.strict and prefix not in ("doctest", "docval"):
            ignored = f"`# {prefix}:` has no effect in this dialect; write `# docval:`"
            yield Problem("directive", comment.number, ignored, "note")
            continue
        if dialect.grammar.strict and prefix == "doctest" and own_line:
            misplaced = "in this dialect `# doctest:` must follow a statement on its line"
            yield Problem("directive", comment.number, misplaced)
            continue
        lenient = dialect.grammar.tolerates_directives and prefix != "docval"
        yield from read_options(text, comment.number, "note" if lenient else "error")


def _begins_with_directive(text: str) -> bool:
    name = _NAME.match(text)
    if not name:
        return False
    alone = text[name.end() :].strip()[:1] in ("", ",", "(")
    known = name[2].upper() in NAMES
    return known or name[2].isupper() if name[1] else known and alone


def _misspelled_mark(comment: Line, dialect: Dialect) -> Iterator[Problem]:
    near = _NEAR_MARK.search(comment.text)
    if near and near[2] in NAMES:
        for prefix in difflib.get_close_matches(near[1].lower(), _PREFIXES, n=1, cutoff=0.75):
            severity: Severity = "error" if dialect.grammar.forgiving else "note"
            text = f"`{near[0]}` is no directive. Did you mean `# {prefix}: +{near[2]}`?"
            yield Problem("directive", comment.number, text, severity)


def read_options(text: str, line: int, severity: Severity = "error") -> list[Directive | Problem]:
    """Read a list such as `+ELLIPSIS, -SKIP REQUIRES(cuda)`, up to its end or another comment.

    `severity` is that of an unknown name.
    """
    found: list[Directive | Problem] = []
    position = 0
    while name := _NAME.match(text, position):
        try:
            argument, position = _argument(text, name.end())
            is_word = not name[1] and not name[2].isupper() and name[2].upper() not in NAMES
            if found and is_word:
                return found  # a remark after the directives
            found.append(_directive(name[2].upper(), name[1] != "-", argument))
        except ValueError as error:
            if _is_registered(name[2]):
                custom = f"{name[2]} is a custom doctest flag, which docval cannot apply"
                found.append(Problem("directive", line, custom, "note"))
            else:
                weight = "error" if name[2].upper() in NAMES else severity
                found.append(Problem("directive", line, str(error), weight))
            if position < name.end():
                return found
    if not found and text.strip()[:1] not in ("", "#"):
        found.append(Problem("directive", line, f"{text.strip()!r} is no directive", severity))
    return found


def _is_registered(name: str) -> bool:
    doctest = sys.modules.get("doctest")
    return name not in NAMES and name in getattr(doctest, "OPTIONFLAGS_BY_NAME", ())


def _argument(text: str, position: int) -> tuple[str | None, int]:
    opening = _PARENTHESIS.match(text, position)
    if not opening:
        return None, position
    if opening[1]:
        return opening[2], opening.end()
    depth = 1
    for index in range(opening.end(), len(text)):
        depth += {"(": 1, ")": -1}.get(text[index], 0)
        if not depth:
            return text[opening.end() : index].strip(), index + 1
    raise ValueError(f"`{text.strip()}` lacks a closing parenthesis")


def _directive(name: str, on: bool, argument: str | None) -> Directive:
    if name not in NAMES:
        raise ValueError(f"unknown directive {name!r}. {suggest(name, NAMES)}")
    if name == "REQUIRES":
        return Directive(name, on, conditions(argument or ""))
    if name == "TIMEOUT" and on:
        return Directive(name, on, (_seconds(argument or ""),))
    if name in _LEVELS:
        codes = tuple(code.strip(" \"'") for code in (argument or "").split(","))
        for code in codes:
            if code not in CHECKS:
                raise ValueError(f"{name}({code}) names no check. {suggest(code, CHECKS)}")
        return Directive(name, on, codes)
    # Any flag may carry a reason.
    return Directive(name, on, (argument.strip("\"'"),) if argument else ())


def _seconds(argument: str) -> str:
    try:
        if 0 < float(argument) < math.inf:
            return argument
    except ValueError:
        pass
    raise ValueError(f"TIMEOUT({argument}) needs a positive number of seconds, as in TIMEOUT(120)")


def conditions(argument: str) -> tuple[str, ...]:
    """Split and validate the argument of `REQUIRES`."""
    # The comma of `torch>=2.4,<3` separates nothing.
    parts = re.split(r",(?![<>=!~])", argument.replace(" ", ""))
    found = tuple(part.strip("\"'") for part in parts if part)
    if not found:
        raise ValueError("REQUIRES needs a condition, as in REQUIRES(cuda)")
    for condition in found:
        if why := problem(condition):
            raise ValueError(why)
    return found


@dataclass(frozen=True, slots=True)
class State:
    """The directives in force."""

    flags: frozenset[str] = frozenset()
    skip: str | None = None
    requires: tuple[str, ...] = ()
    timeout: float | None = None
    levels: tuple[tuple[str, Level], ...] = ()

    def after(self, directives: Iterable[Directive]) -> State:
        return functools.reduce(State._apply, directives, self)

    def _apply(self, directive: Directive) -> State:
        name, on, arguments = directive.name, directive.on, directive.arguments
        if name == "REMOTE_DATA":
            name, arguments = "REQUIRES", ("remote-data",)
        if name == "SKIP":
            return replace(self, skip=(*arguments, "marked SKIP")[0] if on else None)
        if name == "REQUIRES":
            others = tuple(kept for kept in self.requires if kept not in arguments)
            return replace(self, requires=others + arguments if on else others)
        if name == "TIMEOUT":
            return replace(self, timeout=float(arguments[0]) if on else None)
        if name in _LEVELS:
            levels = {code: level for code, level in self.levels if code not in arguments}
            levels.update(dict.fromkeys(arguments if on else (), _LEVELS[name]))
            return replace(self, levels=tuple(sorted(levels.items())))
        return replace(self, flags=self.flags | {name} if on else self.flags - {name})


def defaults(settings: Settings) -> State:
    """The state at the top of every example. A wrong `flags` setting is a UsageError."""
    return _defaults(settings.dialect, settings.flags)


@functools.cache
def _defaults(dialect: str, flags: tuple[str, ...]) -> State:
    state = State(DIALECTS[dialect].flags)
    for item in (item for flag in flags for item in read_options(flag, 0)):
        if isinstance(item, Directive):
            state = state.after([item])
        elif item.severity == "error":
            raise UsageError(f"the `flags` setting: {item.message}")
    return state
