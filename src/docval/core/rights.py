"""Where an example starts, and what it may reach. `docs/workers.md` has the same table."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example, Plan, Statement


class Network(IntEnum):
    OPEN = 0
    #: Only this machine.
    LOCAL = 1
    #: Only the servers that the example started.
    CLOSED = 2


@dataclass(frozen=True, slots=True)
class Confinement:
    """A worker is confined for good, so only runs with equal confinements share one."""

    #: The folder of which it has a private view. None where it starts in an empty one.
    start: Path | None
    #: False for the rerun of code that first ran unconfined. That keeps the user's credentials,
    #: or it would show something else.
    from_the_first: bool


def is_plain(example: Example, statement: Statement) -> bool:
    """Whether it is code that nothing but docval runs, so that nobody wrote it to be harmless."""
    return not example.run_by_site and (statement.plain or example.policy.in_own_folder)


def has_plain_code(example: Example) -> bool:
    return any(is_plain(example, statement) for statement in example.statements)


def confinement_of(example: Example, plan: Plan, settings: Settings) -> Confinement | None:
    """None for the first run of what the project's own tools run anyway."""
    run_anyway = example.run_by_site or settings.dialect_rules.is_peer
    always = not run_anyway or has_plain_code(example)
    return Confinement(start_folder(example, settings), always) if always or plan.sealed else None


def start_folder(example: Example, settings: Settings) -> Path | None:
    """None stands for an empty folder."""
    if example.policy.in_own_folder:
        return settings.root / (example.folder or Path(example.path).parent)
    if settings.cwd is None and settings.peer.folder:
        # pytest runs prompts where it was started. Plain blocks only follow a fixture elsewhere.
        folder = Path(settings.peer.folder)
        in_checkout = folder.is_relative_to(settings.root) or settings.root.is_relative_to(folder)
        only_plain = all(statement.plain for statement in example.statements)
        if settings.runs_in_root or not (in_checkout and only_plain):
            return folder
    return settings.root if settings.runs_in_root else None


def network_of(plain: bool, settings: Settings) -> Network:
    if plain and settings.offline is not False:
        return Network.CLOSED
    return Network.LOCAL if settings.offline else Network.OPEN
