"""Which later statements a gap reaches. The worker asks before it runs one, the judge after."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from docval.core.flow import ANY_NAME, GRADIENTS, Names, names_of
from docval.core.gaps import Gap, Need, Shortfall
from docval.core.model import Statement


class Ledger:
    """Give it the statements of one run in order: `begin`, then any question, then `record`."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self._index = -1
        #: Names without the value that the docs mean. A statement that uses one does not run.
        self._lacking: dict[str, Gap] = {}
        #: Names and state that may not be as the docs mean. A statement that uses one runs, and
        #: counts if it holds, since authors often write it to hold either way.
        self._doubtful: dict[str, Gap] = {}
        #: Both, as the script left them for the prompts in its text.
        self._before_aside: tuple[dict[str, Gap], dict[str, Gap]] | None = None

    def begin(self, index: int) -> None:
        self._index = index
        is_aside = self._statements[index].role == "aside"
        if is_aside and not self._before_aside:
            self._before_aside = dict(self._lacking), dict(self._doubtful)
        elif not is_aside and self._before_aside:
            (self._lacking, self._doubtful), self._before_aside = self._before_aside, None

    @property
    def is_empty(self) -> bool:
        return not (self._lacking or self._doubtful)

    def blocking(self) -> Gap | None:
        """The gap for which the statement cannot run."""
        return _first(self._lacking, self._names.used) if self._lacking else None

    def reaching(self, state: Iterable[str] = ()) -> Gap | None:
        """The gap that would explain its failure. `state` is what it read besides variables."""
        return _first(self._doubtful, [*self._names.used, *state]) if self._doubtful else None

    def undefined(self, name: str) -> Gap | None:
        """The gap that explains why nothing has defined a name."""
        names = name, ANY_NAME
        return _first(self._lacking, names) or _first(self._doubtful, names)

    def lacks(self, name: str) -> bool:
        return name in self._lacking

    def doubts(self, name: str) -> bool:
        return name in self._doubtful

    def lack(self, names: Iterable[str], gap: Gap) -> None:
        self._lacking.update(dict.fromkeys(names, self._inherited(gap)))

    def doubt(self, names: Iterable[str], gap: Gap) -> None:
        self._doubtful.update(dict.fromkeys(names, self._inherited(gap)))

    def record(self, shortfall: Shortfall | None, state: Iterable[str] = ()) -> None:
        if self.is_empty and not shortfall:
            return
        names, reached = self._names, self.reaching(state)
        if shortfall and shortfall.stopped:
            self._leave(shortfall)
            return
        for name in names.bound - {ANY_NAME} | names.changed & {GRADIENTS}:
            self._lacking.pop(name, None)
            self._doubtful.pop(name, None)
        if gap := reached or (shortfall and shortfall.gap):
            self.doubt(names.bound | ((names.changed | names.called) & self._variables), gap)

    def _leave(self, shortfall: Shortfall) -> None:
        statement, names, gap = self._statements[self._index], self._names, shortfall.gap
        changeable = self._variables - shortfall.spared
        # A call that shows a result was made for that, and not for a change.
        changed = names.changed | (frozenset() if statement.is_documented else names.called)
        handed = names.called | names.passed
        if gap.need is not Need.DIRECTIVE or gap.origin is not None:
            self.lack(names.bound | (changed & changeable), gap)
            handed |= names.given
        elif only_moves(statement.source):
            return
        if statement.source.partition("#")[0].strip() == "...":
            block = (it for it in self._statements[: self._index] if it.block == statement.block)
            handed = frozenset(name for it in block for name in names_of(it.source).bound)
        written = (names.changed & self._variables) | (handed & changeable)
        self.doubt(names.bound | written | shortfall.state, gap)

    def _inherited(self, gap: Gap) -> Gap:
        return gap if gap.origin is not None else replace(gap, origin=max(self._index, 0))

    @property
    def _names(self) -> Names:
        return names_of(self._statements[self._index].source)

    @functools.cached_property
    def _variables(self) -> frozenset[str]:
        """Modules stay out, or one `torch.set_...` would reach every later statement."""
        every = (names_of(statement.source) for statement in self._statements)
        return frozenset({GRADIENTS}).union(*(names.bound - names.imported for names in every))


def _first(gaps: dict[str, Gap], names: Iterable[str]) -> Gap | None:
    found = (gaps[name] for name in sorted(names) if name in gaps)
    return min(found, key=lambda gap: gap.origin or 0, default=None)


def only_moves(source: str) -> bool:
    """Whether a statement changes where a value lives, and nothing else: `x = x.cuda()`."""
    match ast.parse(source).body if names_of(source).compiles else None:
        case [ast.Expr(ast.Call(ast.Attribute(attr="cuda" | "xpu" | "to")))]:
            return True
        case [ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(owner, "cuda" | "xpu" | "to")))]:
            return isinstance(owner, ast.Name) and owner.id == name
    return False
