"""What a statement may need and a run may lack, and which of these needs are no fault."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Need(StrEnum):
    #: A variable that the docs leave to the reader.
    NAME = "name"
    #: An import that an excerpt leaves out. The worker supplies it, and the statement runs.
    IMPORT = "import"
    #: Code that stands for other code: `...`, pseudo-code, a listed signature.
    PLACEHOLDER = "placeholder"
    PACKAGE = "package"
    #: A package that the settings call optional, or that a library tests for before it uses it.
    EXTRA = "extra"
    FILE = "file"
    PROGRAM = "program"
    #: An environment variable.
    VARIABLE = "variable"
    DEVICE = "device"
    #: The other processes of a distributed job.
    RANKS = "ranks"
    NETWORK = "network"
    #: The right to change a file outside the example's own folders.
    WRITE = "write"
    #: A secret variable, or a file of keys, that is hidden from confined code.
    CREDENTIAL = "credential"
    #: Another run, which would repeat an effect outside the example.
    RERUN = "rerun"
    #: A shell command or magic, which docval does not run.
    SHELL = "shell"
    #: The docs or the settings switch the statement off.
    DIRECTIVE = "directive"
    EARLIER_FAILURE = "earlier-failure"


@dataclass(frozen=True)
class Gap:
    """Something that a statement needs and this run lacks. `gaps/wording.py` words it."""

    need: Need
    #: The name, package, path or device. For a directive, the reason that it gives.
    what: str = ""
    #: The index of the statement that lacks it, where that is an earlier one.
    origin: int | None = None
    #: It rests on spelling, and not on what the statement did.
    guessed: bool = False


AFTER_FAILURE = Gap(Need.EARLIER_FAILURE)
NOT_REACHED = Gap(Need.EARLIER_FAILURE, "not reached")


@dataclass(frozen=True)
class Shortfall:
    """What later statements miss, because one did not do all that the docs expect of it."""

    gap: Gap
    #: False where it ran to its end, but may have given a stand-in for the real result.
    stopped: bool = True
    #: The names that it hands to calls which cannot change them.
    spared: frozenset[str] = frozenset()
    #: What else it would have set: the state of libraries, and files.
    state: frozenset[str] = frozenset()


class Lacking(Exception):
    """A module cannot be imported, and a gap explains it."""

    def __init__(self, gap: Gap) -> None:
        self.gap = gap


_OF_THE_RUN = {Need.DEVICE, Need.RANKS, Need.NETWORK, Need.WRITE, Need.SHELL, Need.PROGRAM}
_ALWAYS = frozenset({*_OF_THE_RUN, Need.EXTRA, Need.DIRECTIVE, Need.EARLIER_FAILURE})
_FETCHED = frozenset({Need.PACKAGE, Need.FILE, Need.VARIABLE})
#: What `allow-undefined-names` adds for prompts.
LEFT_OPEN = frozenset({Need.NAME, Need.PLACEHOLDER, Need.FILE})

#: For each kind of code, the needs that skip a statement. Any other need fails it.
TOLERATES = {
    # Prompts, doctest directives, gallery scripts and blocks marked `RUN` are written to be run.
    "written to run": _ALWAYS,
    "notebook": _ALWAYS | _FETCHED,
    "plain": _ALWAYS | _FETCHED | LEFT_OPEN,
    # A plain block that has no import of its own.
    "excerpt": _ALWAYS | _FETCHED | LEFT_OPEN | {Need.IMPORT},
    "peer": frozenset[Need](),
}
