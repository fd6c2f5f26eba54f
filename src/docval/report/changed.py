"""Finds where an example computes something else than at the merge base."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from docval.core.model import Outcome, Result
from docval.core.values import FIGURE, PRINTED, RESULT, Computed, Value
from docval.report.alignment import align

#: How far numbers may differ, as a share of their size: on one kind of machine, and on two.
#: There, a solver with adaptive steps turns rounding into a difference of its own tolerance.
_CLOSE, _CLOSE_ELSEWHERE = 1e-4, 2e-2
_COARSE = {"float16": 1e-2, "bfloat16": 5e-2}
#: What is left where numbers of about 1 cancel out.
_NOISE = 1e-5
_CALLED = re.compile(r"(\w+)\(")

#: The parts of each variable by their names, as last recorded.
_State = dict[str, dict[str, Value]]


@dataclass(frozen=True, slots=True)
class Difference:
    """The first statement of an example that differs."""

    example: str
    statement: Outcome
    #: None where there is no such value: no gradient, or no result.
    before: Value | None
    after: Value | None
    #: How many later statements differ too.
    later: int = 0
    #: The statement itself was edited.
    edited: bool = False
    #: The example draws other random numbers, and nothing else is seen to differ.
    only_draws: bool = False
    #: The project's functions that the example calls and the pull request edits.
    functions: tuple[str, ...] = ()

    @property
    def cause(self) -> object:
        """Equal for differences that one entry can stand for."""
        if self.only_draws:
            return "draws"
        called = tuple(_CALLED.findall(self.statement.source))
        return self.example if self.edited else self.functions or called or self.example


def first_difference(before: Result, after: Result) -> Difference | None:
    """None also where a report holds no values."""
    if [each.computed for each in before.outcomes] == [each.computed for each in after.outcomes]:
        return None
    found = list(_differences(before, after))
    if not found:
        return None
    first = next((each for each in found if not each.only_draws), found[0])
    edited = (f for f, code in after.functions.items() if before.functions.get(f, code) != code)
    later = sum(each.only_draws == first.only_draws for each in found) - 1
    return replace(first, later=later, functions=tuple(sorted(edited)))


def by_cause(differences: Iterable[Difference]) -> list[list[Difference]]:
    groups = defaultdict(list)
    for difference in differences:
        groups[difference.cause].append(difference)
    return sorted(groups.values(), key=lambda group: (group[0].only_draws, -len(group)))


def _differences(before: Result, after: Result) -> Iterator[Difference]:
    old_states, new_states = _states(before.outcomes), _states(after.outcomes)
    shifted = by_chance = False
    for j, i in align(before.outcomes, after.outcomes).items():
        old, new = before.outcomes[i].computed, after.outcomes[j].computed
        if old is None or new is None:
            if before.outcomes[i].state != after.outcomes[j].state:
                return  # It ran on one side only, which may explain all that follows.
            continue
        edited = before.outcomes[i].source != after.outcomes[j].source
        if old.draws != new.draws:
            shifted = True
            by_chance = by_chance or old.by_chance or new.by_chance
        found = []
        for a, b in _counterparts(old, new, old_states[i], new_states[j], edited):
            basis = {each for value in (a, b) if value for each in value.basis}
            if "chance" in basis or (by_chance and "draws" in basis):
                continue
            elsewhere = old.machine != new.machine
            is_alike = bool(a and b and _structure(a) == _structure(b))
            if a and b and is_alike and _agree(a, b, elsewhere):
                continue
            if elsewhere and "training" in basis and is_alike:
                continue
            only_draws = is_alike and shifted and "draws" in basis and not edited
            found.append(Difference(after.id, after.outcomes[j], a, b, 0, edited, only_draws))
        if found:
            yield min(found, key=lambda each: each.only_draws)


def _variable(value: Value) -> str:
    return value.name.partition(".")[0].partition("[")[0]


def _states(outcomes: Sequence[Outcome]) -> list[_State]:
    """After each statement. A variable is recorded again only where it changes."""
    states: list[_State] = []
    for outcome in outcomes:
        recorded: _State = {RESULT: {}, PRINTED: {}}
        for value in outcome.computed.values if outcome.computed else ():
            recorded.setdefault(_variable(value), {})[value.name] = value
        states.append((states[-1] if states else {}) | recorded)
    return states


def _counterparts(
    old: Computed, new: Computed, before: _State, after: _State, edited: bool
) -> Iterator[tuple[Value | None, Value | None]]:
    for variable in dict.fromkeys(map(_variable, (*new.values, *old.values))):
        if variable in before and variable in after:
            for name in after[variable] | before[variable]:
                a, b = before[variable].get(name), after[variable].get(name)
                owner, _, last = name.rpartition(".")
                # An attribute may come with a refactoring, and a message with a first import.
                must_stay = (
                    last == "grad" and owner in before[variable] and owner in after[variable]
                )
                if (a and b) or must_stay or (name == RESULT and not edited):
                    yield a, b


def _structure(value: Value) -> object:
    return value.type, value.shape, value.dtype, value.grad_fn


def _agree(a: Value, b: Value, elsewhere: bool) -> bool:
    if a.checksum != b.checksum:
        return False
    old, new = a.numbers or a.moments, b.numbers or b.moments
    if a.name != PRINTED and a.dtype and not (old and new):  # One side could not read them.
        return True
    if len(old) != len(new):
        return False
    if a.numbers and (a.type in ("int", "bool") or "int" in a.dtype):
        return old == new
    share = max(_COARSE.get(a.dtype, 0), _CLOSE_ELSEWHERE if elsewhere else _CLOSE)
    size = max(map(abs, (*old, *new)), default=0)
    slack = _NOISE * max(size, 1) + 1.5 * max(a.unit, b.unit)
    return all(
        abs(x - y) <= slack + share * (size if a.moments else abs(x))
        for x, y in zip(old, new, strict=True)
    )


def describe(difference: Difference) -> tuple[str, str, str]:
    """In plain text: what differs, and how it was before and after."""
    a, b = difference.before, difference.after
    name = next(value.name for value in (a, b) if value)
    for mark, words in ((RESULT, "result"), (PRINTED, "printed output"), (FIGURE, "figure")):
        name = name.replace(mark, words)
    for digits in (3, 6):
        before, after = _words(a, digits), _words(b, digits)
        if before != after:
            return name, before, after
    same_numbers = a and b and a.checksum != b.checksum
    hint = "with other text or infinities" if same_numbers else "with its elements in other places"
    return name, _words(a, 3), f"{_words(b, 3)}, {hint}"


def _words(value: Value | None, digits: int) -> str:
    if value is None:
        return "None"
    parts = [" ".join(filter(None, [value.type, shape_of(value), value.dtype]))]
    parts += [f"grad_fn={value.grad_fn}"] if value.grad_fn else []
    if len(value.moments) > 1:
        parts.append("mean {:.{n}g}, std {:.{n}g}".format(*value.moments, n=digits))
    numbers = ", ".join(f"{x:.{digits if x % 1 else 15}g}" for x in value.numbers)
    return ", ".join(parts) + f": {numbers}" * bool(numbers)


def shape_of(value: Value) -> str:
    if value.shape is None:
        return ""
    return str(value.shape) if value.dtype or len(value.shape) != 1 else f"of {value.shape[0]}"
