"""Accounts for every documented public object: whether it was called, and whether checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from docval.core.model import Result
from docval.core.sections import PublicObject

_BASES = {
    "example": "{} example{}",
    "code": "{} docstring{} without an example",
    "tests": "{} object{} that the tests call",
}


def account(objects: Iterable[PublicObject], results: Iterable[Result]) -> tuple[PublicObject, ...]:
    """An object that is listed twice was called if either entry says so."""
    by_path = defaultdict(list)
    callers = defaultdict(list)
    for result in results:
        by_path[result.path].append(result)
        # `path:Class.method` counts for the class.
        for path, _, name in (function.rpartition(":") for function in result.functions):
            callers[path, name.partition(".")[0]].append(result)
    merged: dict[tuple[str, int], PublicObject] = {}
    for it in objects:
        own = [result for result in by_path[it.path] if it.line <= result.line <= it.end_line]
        earlier = merged.get((it.path, it.line), it)
        # Listening to its own example's calls puts an object among that example's `functions`.
        others = {result.id for result in callers[it.path, it.name]} - {result.id for result in own}
        by_example = bool(others) or any(result.called for result in own)
        merged[it.path, it.line] = replace(
            it,
            called=it.called or earlier.called or by_example,
            checked=any(map(_has_checked_claim, own)),
        )
    return tuple(merged[place] for place in sorted(merged))


def _has_checked_claim(result: Result) -> bool:
    return bool(result.claims.checked) or any(not it.unchecked for it in result.sections)


def by_basis(results: Sequence[Result]) -> Iterator[tuple[str, list[Result]]]:
    """The results of each basis, with words that count them. One that ran no code is no example."""
    for basis, words in _BASES.items():
        if group := [result for result in results if result.basis == basis]:
            yield words.format(f"{len(group):,}", "s" * (len(group) != 1)), group


def tally(objects: Sequence[PublicObject]) -> str:
    called, checked = sum(it.called for it in objects), sum(it.checked for it in objects)
    return (
        f"{len(objects):,} documented and public, {called:,} called by an example or a test, "
        f"{checked:,} with a checked claim"
    )
