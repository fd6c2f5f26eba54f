"""Finds outputs that belong to one moment or machine, though two runs may show the same.

A short time rounds to `0.00 s` on every run, the year changes slowly, and forks share addresses.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from docval.core.model import Statement

_CLOCK = re.compile(
    r"(?:time\.)?(?:time|perf_counter|monotonic|process_time)(?:_ns)?|(?:timeit\.)?default_timer"
    r"|(?:\w+\.)?(?:datetime|date)\.(?:now|utcnow|today)"
)
_ADDRESS = re.compile(r"id|.*\.data_ptr|(?:\w+\.)?cpu_count")
#: What the machine or the worker chose, by the call with which an example can choose it.
_CHOSEN = {
    "set_num_threads(": re.compile(r"torch\.get_num_threads"),
    "manual_seed(": re.compile(r"torch\.(?:random\.)?initial_seed"),
}
_PASSING = re.compile(
    r"\b(?:(?:time|perf_counter|monotonic|process_time)(?:_ns)?|default_timer|ctime|utcnow|today"
    r"|gethostname|getuser|data_ptr|cpu_count|get_num_threads|initial_seed)\(\)|\b(?:now|timeit)\("
    r"|(?<![\w.])(?:id\(|hash\(\(?b?['\"])"
)
_CONVERSIONS = frozenset({"print", "round", "int", "float", "str"})


@dataclass(frozen=True, slots=True)
class Momentary:
    """Indices of statements."""

    #: It shows a time, an address or a fact of the machine, and no other number.
    wholly: frozenset[int] = frozenset()
    #: What it shows may depend on one, or on the machine's name.
    partly: frozenset[int] = frozenset()


def momentary(statements: Sequence[Statement]) -> Momentary:
    if not any(_PASSING.search(statement.source) for statement in statements):
        return Momentary()
    wholly, partly = set(), set()
    times: set[str] = set()
    derived: set[str] = set()
    unchosen = dict(_CHOSEN)
    for index, statement in enumerate(statements):
        unchosen = {call: query for call, query in unchosen.items() if call not in statement.source}
        try:
            body = ast.parse(statement.source).body
            if len(body) == 1 and isinstance(body[0], ast.Expr):
                shown = body[0].value
                asks = any(_calls(shown, query) for query in (_ADDRESS, *unchosen.values()))
                if asks or _is_time(shown, times) or _is_salted(shown):
                    wholly.add(index)
            for node in body:
                stored = _names(node, ast.Store)
                if _PASSING.search(ast.unparse(node)) or derived & _names(node, ast.Load):
                    partly.add(index)
                    derived |= stored
                else:
                    derived -= stored
                timed = isinstance(node, ast.Assign) and _is_time(node.value, times)
                times = times | stored if timed else times - stored
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return Momentary(frozenset(wholly), frozenset(partly))


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _calls(node: ast.expr, function: re.Pattern[str]) -> bool:
    return isinstance(node, ast.Call) and bool(function.fullmatch(ast.unparse(node.func)))


def _is_salted(node: ast.expr) -> bool:
    """Whether it is a hash of text, which Python salts anew in each process."""
    match node:
        case ast.Call(ast.Name("hash"), [ast.Constant(str() | bytes() as text)]):
            return bool(text)
        case ast.Call(ast.Name("hash"), [ast.Tuple(items)]):
            return any(map(_is_text, items))
    return False


def _is_time(node: ast.expr, times: set[str]) -> bool:
    """Whether it is made of readings of a clock, with only units and wording beside them."""
    match node:
        case ast.Name(name):
            return name in times
        case ast.FormattedValue(value) | ast.Call(ast.Name("round"), [value, *_]):
            return _is_time(value, times)
        case ast.BinOp(left, _, right):
            parts = [n for n in (left, right) if not isinstance(n, ast.Constant) or _is_text(n)]
        case ast.JoinedStr(values):
            parts = values
        case ast.Call(ast.Name(name), arguments) if name in _CONVERSIONS:
            parts = arguments
        case _:
            return _calls(node, _CLOCK)
    parts = [part for part in parts if not _is_text(part) or _holds_a_number(part)]
    return bool(parts) and all(_is_time(part, times) for part in parts)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _holds_a_number(text: ast.expr) -> bool:
    return bool(re.search(r"\d", re.sub(r"%[\d.]*[dfgs]", "", ast.literal_eval(text))))
