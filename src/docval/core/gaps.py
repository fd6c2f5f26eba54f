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
    #: A shell command or magic, which docval does not run.
    SHELL = "shell"
    #: The docs or the settings switch the statement off.
    DIRECTIVE = "directive"
    EARLIER_FAILURE = "earlier-failure"


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that a statement needs and this run lacks. `gaps/wording.py` words it."""

    need: Need
    #: The name, package, path or device. For a directive, the reason that it gives.
    what: str = ""
    #: The index of the statement that lacks it, where that is an earlier one.
    origin: int | None = None
    #: It rests on spelling, and not on what the statement did.
    guessed: bool = False


#: No author can supply these, so all code tolerates them, unless a peer's dialect holds.
OF_THE_RUN = frozenset(
    {Need.DEVICE, Need.RANKS, Need.NETWORK, Need.WRITE, Need.SHELL, Need.EARLIER_FAILURE}
)
#: What a reader would install, fetch or set before running the code.
OF_THE_READER = frozenset({Need.PACKAGE, Need.FILE, Need.PROGRAM, Need.VARIABLE})
#: What `allow-undefined-names` adds for prompts.
LEFT_OPEN = frozenset({Need.NAME, Need.PLACEHOLDER, Need.FILE})
#: What plain code tolerates.
OF_A_FRAGMENT = OF_THE_RUN | OF_THE_READER | LEFT_OPEN
