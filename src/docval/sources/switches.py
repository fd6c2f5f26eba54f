"""The comments by which users of Sybil, phmdoctest and pytest-codeblocks govern their blocks."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from typing import Literal, NamedTuple

from docval.sources.code.blocks import Block, Directive
from docval.sources.code.lexer import parse

#: Sybil's `next` is its next example, which in a session is one statement. `end` ends a `rest`.
#: `output` says that the next block shows what the last one prints.
Reach = Literal["statement", "block", "rest", "end", "output"]

_ARGUMENTS = r"(?:\s*\((?P<condition>.*)\)|\s+if\s*\((?P<sybil>.*)\)|\s+[\"'].*)?"
#: The text of a comment, and what it reaches. One with a condition skips only where that holds.
_SWITCHES: dict[str, Reach] = {
    rf"skip:? *next{_ARGUMENTS}": "statement",
    rf"skip:? *start{_ARGUMENTS}": "rest",
    r"skip:? *end": "end",
    r"phmdoctest-(?:mark\.)?skip": "block",
    r"phmdoctest-mark\.skipif<3\.(?P<minor>\d+)": "block",
    r"pytest\.mark\.(?:skip|xfail)(?:\(.*\))?": "block",
    r"(?:pytest\.mark\.|pytest-codeblocks: *)skipif\((?P<condition>.*)\)": "block",
    r"pytest-codeblocks: *(?:skip|expect-exception|expect-error)": "block",
    r"pytest-codeblocks: *importorskip\([\"']?(?P<module>[\w.]+)[\"']?\)": "block",
    r"pytest-codeblocks: *skipfile": "rest",
    r"pytest-codeblocks: *expected-output(?:-ignore-whitespace)?": "output",
}


class Switch(NamedTuple):
    reach: Reach
    directives: tuple[Directive, ...] = ()
    skipif: str | None = None


def switch_of(comment: str) -> Switch | None:
    comment = comment.strip(" -;")
    for pattern, reach in _SWITCHES.items():
        if not (match := re.fullmatch(pattern, comment)):
            continue
        named = match.groupdict()
        if module := named.get("module"):
            return Switch(reach, (Directive("REQUIRES", True, (f"module:{module}",)),))
        if minor := named.get("minor"):
            return Switch(reach, (Directive("REQUIRES", True, (f"python>=3.{minor}",)),))
        if condition := _first_argument(named.get("condition") or named.get("sybil") or ""):
            return Switch(reach, skipif=re.sub(r"\bsys\.", "__import__('sys').", condition))
        return Switch(reach, (Directive("SKIP", True, (f"marked `{comment}`",)),))
    return None


def _first_argument(arguments: str) -> str | None:
    tree = parse(f"call({arguments})")
    match tree.body if tree else []:
        case [ast.Expr(ast.Call(args=[first, *_]))]:
            return ast.unparse(first)
    return None


class Switches:
    """Those in force, as a page is read from top to bottom."""

    def __init__(self) -> None:
        self._active: list[Switch] = []

    def add(self, comment: str) -> None:
        if switch := switch_of(comment):
            self._active = [] if switch.reach == "end" else [*self._active, switch]

    def take(self) -> list[Switch]:
        """Those that reach the next block, of whatever language."""
        taken = self._active
        self._active = [switch for switch in taken if switch.reach == "rest"]
        return taken


def switched(block: Block, switches: list[Switch]) -> Block:
    for switch in switches:
        first = next((i for i, piece in enumerate(block.pieces) if piece.source), None)
        if switch.reach == "output":
            continue
        if switch.skipif:
            skipif = f"({block.skipif}) or ({switch.skipif})" if block.skipif else switch.skipif
            block = replace(block, skipif=skipif)
        elif switch.reach == "statement" and block.kind == "prompts" and first is not None:
            pieces = list(block.pieces)
            pieces[first] = replace(pieces[first], directives=switch.directives)
            block = replace(block, pieces=tuple(pieces))
        else:
            block = replace(block, directives=block.directives + switch.directives)
    return block
