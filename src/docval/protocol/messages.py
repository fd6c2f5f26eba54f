"""What a front end and its workers say to each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from docval.core.config import Settings
from docval.core.model import Example, Finding, GradientCheck, Graph, ModuleSource, Plan

#: The files in a worker's folder that hold what its example prints.
STREAMS = ("stdout", "stderr")


@dataclass(frozen=True)
class Driver:
    """Code that steps through an example in place of the plain loop: `f(execution, payload)`."""

    #: As `package.module:function`.
    function: str
    payload: Any = None
    #: Modules that it needs, for the server to import.
    preload: tuple[str, ...] = ()


@dataclass(frozen=True)
class Preload:
    """A module to import before any example, so that examples need not wait for it."""

    name: str
    import_root: str | None = None
    #: It is the documented library, whose changes to torch's settings every example may see.
    is_project: bool = False


@dataclass(frozen=True)
class Welcome:
    """The first message to a worker."""

    settings: Settings
    folder: str
    #: Empty for a forked worker, which inherits them.
    preloads: tuple[Preload, ...]


@dataclass(frozen=True)
class RunJob:
    example: Example
    plan: Plan
    driver: Driver | None = None
    threads: int = 1
    #: The worker will be ended after this job, so it need not look for leftovers.
    last: bool = False


@dataclass(frozen=True)
class CollectJob:
    modules: tuple[ModuleSource, ...]


@dataclass(frozen=True)
class Inputs:
    """What a worker has taken from outside, since the server started."""

    #: Packages and modules that no installer recorded, by their folder or file.
    code: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    #: Top-level modules that were looked for and not found.
    absent: frozenset[str] = frozenset()
    #: Why the run may depend on more than this.
    untraceable: str | None = None

    def __or__(self, other: Inputs) -> Inputs:
        return Inputs(
            self.code | other.code,
            self.files | other.files,
            self.folders | other.folders,
            self.variables | other.variables,
            self.absent | other.absent,
            self.untraceable or other.untraceable,
        )


# A worker's events. Beside these it sends an `Observation` after each statement.


@dataclass(frozen=True)
class Ready:
    """The worker has started, or the example's module and `setup` have run."""


@dataclass(frozen=True)
class Loaded:
    """The example's module is imported, and nothing else has been done yet."""


@dataclass(frozen=True)
class Importing:
    #: None once the import has ended.
    module: ModuleSource | None


@dataclass(frozen=True)
class Facts:
    """What the checks found. Its first arrival marks the end of the example's own code."""

    findings: tuple[Finding, ...] = ()
    gradients: tuple[GradientCheck, ...] = ()


@dataclass(frozen=True)
class Drawn:
    graph: Graph


@dataclass(frozen=True)
class Done:
    inputs: Inputs
    #: What the job left changed, so that the worker must go.
    leftover: str | None = None
    #: The job was slowed by importing these.
    slow_imports: tuple[str, ...] = ()
    #: The device, where the job initialised an accelerator.
    device: str | None = None
    examples: tuple[Example, ...] = ()
