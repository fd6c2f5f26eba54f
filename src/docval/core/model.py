"""The plain data that flows through docval: collect -> run -> judge -> report.

Paths are POSIX strings, relative to the project's root where they lie inside it. Lines count
from 1. Messages, reasons and ids hold no line numbers, so they survive edits elsewhere in a file.

Slots slow pickling, so only the parts of a report have them. Without, msgspec would not write a
field again that it has read as its default.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

from docval.core.claims import DocumentedError
from docval.core.constants import Constant
from docval.core.gaps import TOLERATES, Gap, Need, Shortfall
from docval.core.secrets import masked
from docval.core.sections import PublicObject, Reference, Rewording, Section, Usage
from docval.core.sightings import Sighting
from docval.core.values import Computed

Severity = Literal["error", "note"]
Level = Literal["error", "note", "off"]
Status = Literal["passed", "partial", "skipped", "failed", "flaky"]
Kind = Literal["docstring", "page", "gallery", "notebook"]
#: The outputs that a notebook stores for a cell.
StoredForm = Literal["stream", "result", "display", "error"]
#: `comment` holds no code: it carries a claim that watches on other statements observe. `aside`
#: is a prompt in the text of a script, whose names the script does not see.
Role = Literal["code", "setup", "cleanup", "comment", "aside"]
#: What an experiment changes about a run:
#: - `probe` fills uninitialised memory with NaN, True or the largest integer, moves the clock,
#:   changes the machine's answers, and notes the calls that `Effects` tells of;
#: - `poison` fills uninitialised memory with other values;
#: - `device` reverses the answers about devices;
#: - `signs` turns the vectors of factorisations;
#: - `seeds` changes each seed that the example sets;
#: - `steps` rounds as `rounding` does, or to the nearest, and counts the calls;
#: - `rounding` rounds all arithmetic down or up, and `double` makes float64 torch's default.
Perturbation = Literal["probe", "poison", "device", "signs", "seeds", "steps", "rounding", "double"]
InterruptionCode = Literal["timeout", "crash", "memory", "output-limit"]
#: Ends the id of a result that the calls of the project's tests gave.
BY_TESTS = "@tests"


class UsageError(Exception):
    """Wrong usage or settings. Front ends show the message, with no traceback, and exit 2."""

    def __init__(self, message: str) -> None:
        super().__init__(masked(message))  # It may quote a worker's last words.


def internal_fault(error: BaseException) -> str:
    """What users see in place of a traceback of ours."""
    said = masked(repr(error))
    return f"docval itself failed with {said:.300}. Set DOCVAL_DEBUG=1 for the traceback."


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    path: str
    line: int
    #: What is wrong, in one line.
    message: str
    #: A diff, a traceback or a table of numbers.
    detail: str = ""
    #: The statement at fault.
    source: str = ""
    #: A one-line remedy.
    hint: str | None = None
    #: A recognised cause. Findings that share one are shown as a group.
    cause: str | None = None
    #: Equal for two findings that fail in the same way, wherever their lines have moved.
    fingerprint: str = ""
    #: The block in the built site, as `page.html#anchor`.
    url: str | None = None
    #: In a notebook, as `Cell.number`.
    cell: int | None = None
    #: Where there is one right text: what `fix` writes. Its `line` counts from the finding's.
    rewording: Rewording | None = None
    #: What tells it from other findings of its code at its statement, such as a name. It holds none
    #: of docval's wording, since the fingerprint covers it.
    subject: str = ""


# Collect


@dataclass(frozen=True)
class ModuleSource:
    """A module whose docstrings are wanted."""

    name: str
    #: The absolute path of its file.
    file: str
    #: The folder that `sys.path` needs for the import; None where the module is installed.
    import_root: str | None = None
    #: Found by `-m`, not under a path.
    walked: bool = False

    @property
    def top_level(self) -> str:
        """The folder of its top-level package, or the file of a lone module."""
        depth = self.name.count(".") + os.path.basename(self.file).startswith("__init__.")
        # A compiled module may hold submodules, whose names are deeper than its file.
        top = self.name.partition(".")[0]
        places = (self.file.rsplit(os.sep, levels)[0] for levels in range(depth, 0, -1))
        return next((place for place in places if os.path.basename(place) == top), self.file)


@dataclass(frozen=True)
class Claim:
    """What the docs show under a statement: an output, an error or a warning.

    Those that are read from ordinary comments are its subclasses, in `core.comments`.
    """

    inferred: ClassVar[bool] = False

    #: Without indentation, comment marks or a final newline. `<BLANKLINE>` is kept.
    text: str
    #: The first and last line of the text; of the marker, where the text is empty.
    line: int
    end_line: int
    form: Literal[
        "prompt", "testoutput", "comment", "trailing-comment", "block", "directive", StoredForm
    ] = "prompt"
    #: Its span in a comment: what stands before its first line, after its last, and before others.
    lead: str = ""
    tail: str = ""
    margin: str = "# "
    #: The error that it shows; and the one that it is read as where the statement does raise.
    error: DocumentedError | None = field(default=None, compare=False)
    error_if_raised: DocumentedError | None = field(default=None, compare=False)

    @property
    def is_stored(self) -> bool:
        """Whether it is an output that a notebook stores. That speaks for the whole cell."""
        return self.form in get_args(StoredForm)


@dataclass(frozen=True)
class Cell:
    """A code cell of a notebook.

    One line of JSON may hold many statements. Their lines then only order them, and a finding
    is moved into the lines of its cell.
    """

    #: From 1, among all the cells of the file.
    number: int
    #: The first and last line of its code in the file.
    line: int
    end_line: int
    #: As it is written, with its magics.
    code: str
    #: An error in it is no fault.
    may_raise: bool = False
    #: For a claim in it that fails.
    hint: str | None = None
    #: How far its statements are numbered below `line`, to follow those of earlier cells.
    shift: int = 0
    #: Its execution count, by which `In` and `Out` know it.
    count: int = 0

    def line_in_file(self, line: int) -> int:
        return min(line - self.shift, self.end_line)


@dataclass(frozen=True)
class Watch:
    """A place in a statement at which a claim is observed."""

    claim: Claim
    #: Which of the statements in its syntax tree, in the order of `ast.walk`. None for the whole.
    node: int | None = None
    #: Look at the claim's subjects before that node runs, and not after.
    before: bool = False


@dataclass(frozen=True)
class Statement:
    #: Code without prompts. It need not compile: a syntax error is observed like any other error.
    source: str
    path: str
    line: int
    claim: Claim | None = None
    #: The option flags in force, the dialect's and the project's defaults included.
    flags: frozenset[str] = frozenset()
    #: Why the docs switch this statement off.
    skip: str | None = None
    #: Conditions that the worker tests, as in `REQUIRES(...)`: `cuda`, `module:scipy`.
    requires: tuple[str, ...] = ()
    #: The expression of a `:skipif:` option.
    skipif: str | None = None
    #: Seconds, from `TIMEOUT(...)`. It replaces the example's limit while in force.
    timeout: float | None = None
    #: Finding codes that `IGNORE(...)` or `NOTE(...)` change here.
    levels: tuple[tuple[str, Level], ...] = ()
    #: `single` echoes every expression's value, as the console does; `last` echoes that of a
    #: final expression; `exec` echoes nothing.
    mode: Literal["single", "last", "exec"] = "single"
    #: A failed `setup` abandons the example.
    role: Role = "code"
    #: Statements that the reader sees in one block share this number.
    block: int = 0
    #: Expressions whose backward graph is drawn after this statement.
    graphs: tuple[str, ...] = ()
    cell: Cell | None = None
    #: The needs for which it is skipped, and does not fail: a row of `TOLERATES`.
    tolerates: frozenset[Need] = TOLERATES["written to run"]
    watches: tuple[Watch, ...] = ()
    #: For the role `comment`: the code that the comment speaks of.
    about: str = ""
    #: The values that the check gives in place of its own.
    constants: tuple[Constant, ...] = ()
    #: It stands in a code block without prompts, which no doctest tool runs.
    plain: bool = False

    @property
    def line_in_file(self) -> int:
        """The line to show to users. It is `line`, unless a `Cell` says otherwise."""
        return self.cell.line_in_file(self.line) if self.cell else self.line

    @property
    def is_documented(self) -> bool:
        """Whether its output is shown in a form that cannot be an ordinary comment."""
        return self.claim is not None and not self.claim.inferred

    @property
    def expects_error(self) -> bool:
        claims = [self.claim, *(watch.claim for watch in self.watches)]
        return any(it and it.error for it in claims) or bool(self.cell and self.cell.may_raise)


@dataclass(frozen=True, slots=True, order=True)
class UnrunBlock:
    """A block of Python that was found and did not run."""

    path: str
    line: int
    #: Why not. Where a setting would run it, this names the setting.
    reason: str
    #: The names that it would define, which explain a later `NameError`.
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Policy:
    """How an example is run. Stages after reading ask this, and never the example's kind."""

    #: Each run gets a process of its own: no shared worker, and none of pytest's fixtures.
    fresh_worker: bool = False
    #: It runs in the folder of its file, which leads `sys.path`.
    in_own_folder: bool = False
    #: It sees its file as `python file.py` would: `__file__`, `__doc__` and `sys.argv`.
    as_script: bool = False
    #: It ends at its first undocumented error.
    stops_at_error: bool = False
    #: It may take minutes: it gets `gallery-timeout`, a share of the cores, and few reruns.
    long_running: bool = False
    #: It sees IPython's shell, and each cell gets `timeout` in place of a limit for the whole.
    in_kernel: bool = False


POLICIES: dict[Kind, Policy] = {
    "docstring": Policy(),
    "page": Policy(),
    "gallery": Policy(
        fresh_worker=True,
        in_own_folder=True,
        as_script=True,
        stops_at_error=True,
        long_running=True,
    ),
    "notebook": Policy(fresh_worker=True, in_own_folder=True, long_running=True, in_kernel=True),
}


@dataclass(frozen=True)
class Example:
    """Statements that share a namespace. The unit of scheduling, caching and reporting."""

    id: str
    kind: Kind
    path: str
    line: int
    statements: tuple[Statement, ...] = ()
    #: Every public name that shares the docstring.
    names: tuple[str, ...] = ()
    #: The module whose globals the example sees.
    module: ModuleSource | None = None
    #: Faults found while reading, such as a malformed prompt or a failed import.
    findings: tuple[Finding, ...] = ()
    #: Why none of it runs.
    skip: str | None = None
    #: False where the text is only in a binary: `path` is then "docstring of X", and lines count
    #: from the docstring's start.
    located: bool = True
    #: The blocks of its page or docstring that are not among its statements.
    unrun: tuple[UnrunBlock, ...] = ()
    #: What the reference sections of its docstring claim.
    reference: Reference | None = None
    #: It is a script or notebook that the project's site executes, with or without docval.
    run_by_site: bool = False
    #: Where a script or notebook runs, if not in the folder of its file.
    folder: str | None = None
    #: The Python under which a notebook stored its outputs, where that is another than this one.
    stored_under: str | None = None

    @property
    def is_only_counted(self) -> bool:
        """Whether it stands for nothing but blocks that do not run. It then gets no result."""
        return bool(self.unrun) and not (
            self.statements or self.findings or self.skip or self.reference
        )

    @property
    def policy(self) -> Policy:
        return POLICIES[self.kind]


# Run


@dataclass(frozen=True)
class Printed:
    """The values of one tensor, array or number as the docs print them, in row-major order."""

    shape: tuple[int, ...]
    values: tuple[bool | int | float | complex, ...]


@dataclass(frozen=True)
class Binding:
    """After a statement is observed, overwrite what it showed with what the docs print.

    `arrays` pairs, depth first, with the tensors and arrays in the value that was echoed, printed
    by name or assigned; None leaves one alone. A name that shows a Python number is rebound.
    """

    index: int
    arrays: tuple[Printed | None, ...]


@dataclass(frozen=True)
class Forks:
    """Where a run stops, a fork of its worker goes on under each of these seeds."""

    seeds: tuple[int, ...]
    #: As `Plan.stop`.
    stop: int | None


@dataclass(frozen=True)
class Plan:
    """How to run an example once."""

    #: For torch, NumPy and `random`, before the first statement.
    seed: int
    #: Use a worker that has run nothing yet.
    fresh: bool = False
    perturbation: Perturbation | None = None
    bindings: tuple[Binding, ...] = ()
    #: Run the autograd and name checks, and draw graphs. Experiments leave them out.
    checks: bool = True
    #: Run statements that the docs switch off with `SKIP`.
    unskip: bool = False
    #: Which of the runs of a perturbation that takes several.
    variant: int = 0
    #: It repeats an earlier run, so it may have no effect outside the example.
    sealed: bool = False
    #: Run no statement, and repeat these calls with the options that the docstring offers.
    repeats: tuple[tuple[bytes, ...], ...] = ()
    #: The first statement that is left out, with all that follows it.
    stop: int | None = None
    forks: Forks | None = None

    #: What `poison` fills numbers with.
    POISON: ClassVar[int] = 77


@dataclass(frozen=True)
class Raised:
    #: As a traceback spells it: `ValueError`, `torch.linalg.LinAlgError`.
    type: str
    #: What a traceback shows after the type and its colon, notes included.
    message: str
    #: Without docval's own frames.
    traceback: str = ""
    #: The statement itself does not compile.
    syntax: bool = False


@dataclass(frozen=True)
class Warned:
    category: str
    message: str
    deprecation: bool = False
    #: It is about a call that the example itself makes, not one inside a library.
    direct: bool = False


@dataclass(frozen=True)
class Effects:
    """What a statement did besides showing something."""

    #: It moved, or put back, the state of torch's, NumPy's or `random`'s global generator.
    drew: bool = False
    #: A digest of the states that it moved; 0 where it moved none.
    generators: int = 0
    #: torch's, as the statement ended.
    default_dtype: str = "float32"
    #: In a probe, any of `clock`, `machine`, and `entropy` that no seed controls.
    consulted: frozenset[str] = frozenset()
    #: In a probe, the addresses and the names of the host and user that it was given.
    identifiers: tuple[str, ...] = ()
    #: In a probe, where it asked about a device: the gap of what rests on the answer.
    device: Gap | None = None
    #: Under `signs`, how many vectors the factorisations so far have given.
    vectors: int = 0
    #: Under `steps`, how many calls the example and its libraries have made so far.
    calls: int = 0


@dataclass(frozen=True)
class Observation:
    """What one statement did."""

    #: Standard output as a console shows it, echoed values included.
    output: str = ""
    #: The same without echoed values.
    printed: str = ""
    stderr: str = ""
    #: The repr of the last value echoed.
    echo: str | None = None
    #: The repr of the assigned value, for an assignment with a claim that printed nothing.
    assigned: str | None = None
    raised: Raised | None = None
    warnings: tuple[Warned, ...] = ()
    #: Why it did not run, or did not finish: a directive, a missing device, an earlier failure.
    skipped: Gap | None = None
    shortfall: Shortfall | None = None
    #: The state of libraries that it read, once an earlier statement has left some unset.
    state: frozenset[str] = frozenset()
    effects: Effects = Effects()
    #: What the watches for its claim saw.
    sightings: tuple[Sighting, ...] = ()
    #: None where it did not run to its end, and in an experiment.
    computed: Computed | None = None
    seconds: float = field(default=0.0, compare=False)


@dataclass(frozen=True)
class Interruption:
    """The end of a worker in mid-example."""

    code: InterruptionCode
    #: The statement that was running; None while the module was imported or `setup` ran.
    index: int | None
    message: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class GradientCheck:
    """The verdict on one `autograd.Function` or custom op."""

    name: str
    path: str
    line: int
    verdict: Literal["right", "wrong", "surrogate", "unchecked"]
    reason: str | None = None


@dataclass(frozen=True)
class Graph:
    """A backward graph in Graphviz's DOT, or why there is none."""

    index: int
    expression: str
    dot: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Trace:
    """What one run of an example did."""

    #: One for each statement reached, in order.
    observations: tuple[Observation, ...] = ()
    #: Whether the worker had run nothing before.
    fresh: bool = False
    interruption: Interruption | None = None
    #: From the autograd and name checks, and from a failed import or `setup` setting.
    findings: tuple[Finding, ...] = ()
    gradients: tuple[GradientCheck, ...] = ()
    graphs: tuple[Graph, ...] = ()
    seconds: float = 0.0
    #: In a sealed run, the first statement that was kept from repeating an effect.
    withheld: int | None = None
    #: Of the object whose docstring it is.
    usage: Usage = field(default_factory=Usage)
    #: Those of the plan's forks that came to their end.
    forks: tuple[Trace, ...] = ()
    #: How many more seconds a run from the first statement to the last would have taken.
    spared: float = 0.0


Runner = Callable[[Plan], Trace]


# Judge and report


@dataclass(frozen=True)
class Outcome:
    """The verdict on one statement."""

    path: str
    line: int
    #: `ran` held no claim; `value` and `structure` say how its claim was verified.
    state: Literal["ran", "value", "structure", "skipped", "failed"]
    reason: str | None = None
    #: For a stale claim whose output does not vary: what the docs should show, unescaped.
    replacement: str | None = None
    #: As `Statement.block`.
    block: int = 0
    #: What it lacked, where it was skipped.
    gap: Gap | None = None
    #: The start of its code, on one line. It finds the statement in the report of another commit.
    source: str = ""
    #: How far `line` lies below the line in the file, as `Cell.shift`.
    shift: int = 0
    computed: Computed | None = None
    #: As `Finding.url`.
    url: str | None = None

    @property
    def line_in_file(self) -> int:
        return self.line - self.shift


@dataclass(frozen=True, slots=True)
class Claims:
    """How many claims were compared, whether or not they held."""

    documented: int = 0
    by_value: int = 0
    by_structure: int = 0
    #: How many were not, by reason.
    unchecked: dict[str, int] = field(default_factory=dict)
    #: How many comments look like claims and could not be read. They are not among `documented`.
    unread: int = 0

    @property
    def checked(self) -> int:
        return self.by_value + self.by_structure

    @property
    def percent(self) -> float:
        return 100 * self.checked / self.documented if self.documented else 100.0

    @classmethod
    def total(cls, parts: Iterable[Claims]) -> Claims:
        documented = by_value = by_structure = unread = 0
        unchecked: Counter[str] = Counter()
        for part in parts:
            documented += part.documented
            by_value += part.by_value
            by_structure += part.by_structure
            unchecked.update(part.unchecked)
            unread += part.unread
        return cls(documented, by_value, by_structure, dict(unchecked.most_common()), unread)


@dataclass(frozen=True, slots=True)
class UnreadComment:
    path: str
    line: int
    text: str
    reason: str


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    path: str
    line: int
    status: Status
    kind: Kind = "docstring"
    names: tuple[str, ...] = ()
    #: Why it was skipped, in whole or in part.
    reason: str | None = None
    claims: Claims = field(default_factory=Claims)
    findings: tuple[Finding, ...] = ()
    #: One for each statement of the example.
    outcomes: tuple[Outcome, ...] = ()
    gradients: tuple[GradientCheck, ...] = ()
    graphs: tuple[Graph, ...] = ()
    seconds: float = 0.0
    cached: bool = False
    #: It failed just as the known-failures file records, so it does not fail the run.
    known: bool = False
    #: The reference sections of its docstring.
    sections: tuple[Section, ...] = ()
    #: What the docs were held against. A docstring without an example has only its `code`.
    basis: Literal["example", "code", "tests"] = "example"
    #: The example called the object whose docstring it is.
    called: bool = False
    unread_comments: tuple[UnreadComment, ...] = ()
    #: A checksum of each of the project's functions that it called, by `path:name`.
    functions: dict[str, int] = field(default_factory=dict)

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def interrupted(self) -> bool:
        """Whether it ended its worker. A second try in pytest's process could end that too."""
        return any(finding.code in get_args(InterruptionCode) for finding in self.errors)

    def fails_run(self, strict: bool = False) -> bool:
        return not self.known and (self.status == "failed" or (strict and self.status == "flaky"))


@dataclass(frozen=True, slots=True)
class Environment:
    docval: str = ""
    python: str = ""
    torch: str | None = None
    device: str = "cpu"
    #: The facility that the system lacks to confine C code and child processes.
    lacks: str | None = None


@dataclass(frozen=True, slots=True)
class Shard:
    """Part `index` of `count`, from 1. Shards of one run have the same `plan` digest."""

    index: int
    count: int
    plan: str = ""
    #: How many examples fell to it. Reports of the first release do not say.
    size: int | None = None


@dataclass(frozen=True, slots=True)
class Blocks:
    """How many blocks of Python the docs hold, and how many of them ran."""

    found: int = 0
    run: int = 0
    #: How many did not, by reason.
    not_run: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, run: int, unrun: Iterable[UnrunBlock]) -> Blocks:
        reasons = Counter(block.reason for block in unrun)
        return cls(run + reasons.total(), run, dict(reasons.most_common()))


@dataclass(frozen=True, slots=True)
class Report:
    examples: tuple[Result, ...]
    environment: Environment = field(default_factory=Environment)
    #: Ids in the known-failures file whose recorded failure is gone.
    mended: tuple[str, ...] = ()
    shard: Shard | None = None
    seconds: float = 0.0
    blocks: Blocks = field(default_factory=Blocks)
    unrun_blocks: tuple[UnrunBlock, ...] = ()
    objects: tuple[PublicObject, ...] = ()

    @property
    def claims(self) -> Claims:
        return Claims.total(result.claims for result in self.examples)

    @property
    def false_claims(self) -> int:
        """How many outputs, comments and items of sections were found to be wrong."""
        errors = (finding for result in self.examples for finding in result.errors)
        return sum(finding.code in ("output", "comment", "section") for finding in errors)

    @property
    def unavailable(self) -> dict[str, int]:
        """What each check that cannot see on this torch says, and for how many examples."""
        findings = (finding for result in self.examples for finding in result.findings)
        return Counter(finding.message for finding in findings if finding.code == "unavailable")

    def falls_short(self, percent: float | None) -> bool:
        """Whether too few claims were checked. One shard says nothing about the whole."""
        return percent is not None and not self.shard and self.claims.percent < percent
