"""The table from facts to a gap. The first row that speaks decides, and no row means a fault."""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from typing import Final, Literal

from docval.core.gaps import Gap, Need
from docval.gaps import guesses
from docval.gaps.facts import Failure, Lookup, Undefined

#: What a row says where it proves a fault, so that no later row can excuse it.
FAULT: Final = "fault"
Ruling = Gap | Literal["fault"] | None


@dataclass(frozen=True)
class Rule:
    decide: Callable[[Failure], Ruling]
    #: A failure that this row is the first to speak of.
    example: Failure
    #: The settings ask for it, so it holds whatever the statement tolerates.
    always: bool = False


def _explains(lookup: Lookup, failure: Failure) -> bool:
    """Libraries also probe for what they can do without, so a failed search alone says nothing."""
    if lookup.uncaught or lookup.answered:
        return True
    # An error about an argument may list packages, as in "must be 'jax' or 'torch'".
    if failure.refused:
        return lookup.named or lookup.asked
    return lookup.named and lookup.need is not Need.PACKAGE


def _missing(failure: Failure) -> list[Lookup]:
    return [lookup for lookup in failure.lookups if _explains(lookup, failure)]


def _stopped(failure: Failure) -> Ruling:
    return failure.stopped


def _optional_package(failure: Failure) -> Ruling:
    return next((Gap(Need.EXTRA, it.what) for it in _missing(failure) if it.optional), None)


def _broken_project(failure: Failure) -> Ruling:
    """The project cannot be imported, names something undefined, or misses a part of itself."""
    missing = _missing(failure)
    # It is no fault to do without a package that the code has tested for.
    is_guarded = failure.refused and bool(missing)
    lacks_name = bool(failure.types & {"NameError", "ImportError"}) and not is_guarded
    is_broken = (
        failure.importing_project
        or (failure.in_project and lacks_name)
        or any(lookup.is_projects for lookup in missing)
    )
    return FAULT if is_broken else None


def _reached(failure: Failure) -> Ruling:
    return failure.reached_by


def _near_miss(failure: Failure) -> Ruling:
    return FAULT if guesses.has_near_miss(failure) else None


def _absent(failure: Failure) -> Ruling:
    for lookup in _missing(failure):
        is_extra = lookup.need is Need.PACKAGE and not lookup.uncaught
        return Gap(Need.EXTRA if is_extra else lookup.need, lookup.what)
    return None


def _wrong_name(failure: Failure) -> Ruling:
    if failure.on_module and guesses.names_any_member(failure.name):
        return Gap(Need.PLACEHOLDER, guessed=True)
    return FAULT if failure.on_module or "NameError" in failure.types else None


def _signature(failure: Failure) -> Ruling:
    return Gap(Need.PLACEHOLDER, "signature") if failure.repeats_signature else None


_JAX = Lookup(Need.PACKAGE, "jax", uncaught=True)
_NAME_ERROR = frozenset({"NameError"})
RULES = (
    Rule(_stopped, Failure(stopped=Gap(Need.NETWORK), importing_project=True), always=True),
    Rule(_optional_package, Failure(lookups=(replace(_JAX, optional=True),)), always=True),
    Rule(_broken_project, Failure(_NAME_ERROR, in_project=True, reached_by=Gap(Need.NAME))),
    Rule(_reached, Failure(_NAME_ERROR, reached_by=Gap(Need.DIRECTIVE, origin=0))),
    Rule(
        _near_miss,
        Failure(lookups=(replace(_JAX, what="troch", asked=True, neighbours=("torch",)),)),
    ),
    Rule(_absent, Failure(refused=True, lookups=(Lookup(Need.FILE, "runs", asked=True),))),
    Rule(_wrong_name, Failure(name="oneslike", on_module=True, texts=("path/to/file",))),
    Rule(_signature, Failure(repeats_signature=True)),
    Rule(guesses.guessed_gap, Failure(texts=("path/to/file",))),
)


def gap_of(failure: Failure, tolerates: Set[Need]) -> Gap | None:
    """What explains an error. None where the docs or the project are at fault."""
    for rule in RULES:
        ruling = rule.decide(failure)
        if ruling == FAULT:
            return None
        # What an earlier statement lacked has been tolerated there.
        if ruling and (rule.always or ruling.need in tolerates or ruling.origin is not None):
            return ruling
    return None


def gap_of_import(failure: Failure, is_walked: bool) -> Gap | None:
    """Why a module's docstrings cannot be read here. Under `-m`, any package may be missing."""
    missing = (it for it in _missing(failure) if it.need is Need.PACKAGE and not it.is_projects)
    walked = next((Gap(Need.PACKAGE, it.what) for it in missing if is_walked), None)
    return walked or gap_of(failure, {Need.EXTRA})


def gap_of_name(undefined: Undefined, tolerates: Set[Need]) -> Gap | None:
    """What an undefined name stands for. None where it is a fault."""
    if Need.NAME not in tolerates or undefined.deleted:
        return None
    if line := forgotten_import(undefined):
        return Gap(Need.IMPORT, line) if Need.IMPORT in tolerates else None
    if guesses.is_typo(undefined) or guesses.misspelt_project_name(undefined):
        return None
    # In an excerpt, a class of one word is the project's too, if the package itself exports it.
    line = "" if guesses.may_be_readers(undefined.name) else undefined.project_line
    if line and "." not in line and Need.IMPORT in tolerates:
        return Gap(Need.IMPORT, line)
    return Gap(Need.NAME, undefined.name)


def forgotten_import(undefined: Undefined) -> str | None:
    is_projects = guesses.is_projects_name(undefined.name)
    return undefined.import_line or (undefined.project_line if is_projects else None)
