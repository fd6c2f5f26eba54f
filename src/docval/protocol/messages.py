"""What a front end and its workers say to each other."""

from __future__ import annotations

from dataclasses import dataclass, replace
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
    #: Each example is also sent as an event, as soon as it is read.
    streams: bool = False


@dataclass(frozen=True)
class Inputs:
    """What a worker has taken from outside, since the server started."""

    #: Packages and modules that no installer recorded, by their folder or file.
    code: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()
    #: Paths of which only the existence and kind were asked, and those whose size or date was.
    looked_up: frozenset[str] = frozenset()
    dated: frozenset[str] = frozenset()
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
        return replace(
            self.after(other),
            calls=None if self.calls is None or other.calls is None else self.calls | other.calls,
            written=self.written | other.written,
            untraceable=self.untraceable or other.untraceable,
        )

    def after(self, earlier: Inputs) -> Inputs:
        """A job's inputs, with what its worker had taken before."""
        # Most jobs add nothing. They then share their sets, which compare and hash at no cost.
        pairs = {name: (getattr(self, name), getattr(earlier, name)) for name in LASTING_INPUTS}
        sets = {n: a | b if a and b and a is not b else a or b for n, (a, b) in pairs.items()}
        return Inputs(**sets, calls=self.calls, written=self.written, untraceable=self.untraceable)


#: The fields of `Inputs` that outlive a job, as whatever a library keeps of them does.
LASTING_INPUTS = (
    *("code", "files", "folders", "looked_up", "dated", "variables"),
    *("imports", "search_path", "import_calls"),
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
class Forked:
    """A fork begins. Its events follow."""


@dataclass(frozen=True)
class Joined:
    """The fork has come to its end."""

    inputs: Inputs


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
    #: The project's code used a submodule that only an earlier job had imported.
    borrowed: bool = False
    #: The submodules that the job added to packages.
    submodules: tuple[str, ...] = ()
    #: The job was slowed by importing these.
    slow_imports: tuple[str, ...] = ()
    #: The device, where the job initialised an accelerator.
    device: str | None = None
    examples: tuple[Example, ...] = ()
