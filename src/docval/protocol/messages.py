"""What a front end and its workers say to each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from docval.core.config import Settings
from docval.core.model import Example, Finding, GradientCheck, Graph, ModuleSource, Plan

#: The files in a worker's folder that hold what its example prints.
STREAMS = ("stdout", "stderr")
#: A function of the project: its file, and its name there with those of its classes.
Function = tuple[str, str]
#: Among the variables that were read, this stands for all of them.
ALL_VARIABLES = "*"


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
    #: The worker will be ended after this job, so it need not look for leaks.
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
    #: The top-level modules that were looked for, and the project's folders where they were.
    imports: frozenset[str] = frozenset()
    search_path: frozenset[str] = frozenset()
    #: The functions that ran while the project was imported.
    import_calls: frozenset[Function] = frozenset()
    #: Those that this job ran; None where any may have.
    calls: frozenset[Function] | None = frozenset()
    #: The files that this job wrote.
    written: frozenset[str] = frozenset()
    #: Why the run may depend on more than this.
    untraceable: str | None = None

    def __or__(self, other: Inputs) -> Inputs:
        return Inputs(
            self.code | other.code,
            self.files | other.files,
            self.folders | other.folders,
            self.variables | other.variables,
            self.imports | other.imports,
            self.search_path | other.search_path,
            self.import_calls | other.import_calls,
            None if self.calls is None or other.calls is None else self.calls | other.calls,
            self.written | other.written,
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
class Withheld:
    """A sealed run kept the present statement from repeating an effect."""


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
    leak: str | None = None
    #: The submodules that the job added to packages.
    submodules: tuple[str, ...] = ()
    #: The job was slowed by importing these.
    slow_imports: tuple[str, ...] = ()
    #: The device, where the job initialised an accelerator.
    device: str | None = None
    examples: tuple[Example, ...] = ()
