"""Settings: `[tool.docval]` in `pyproject.toml`, overridden by `conf.py` values and flags."""

from __future__ import annotations

import ast
import functools
import re
import sys
import tomllib
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from docval.core.dialects import DIALECTS, Dialect
from docval.core.files import read_settings_file
from docval.core.model import Level, UsageError
from docval.core.setting_types import Size, convert, parse_table, parsers_of, suggest

#: The finding codes that `checks`, `IGNORE(...)` and `NOTE(...)` can change.
CHECKS = (
    "gradient",
    "saved-tensor",
    "use-after-free",
    "ctx-tensor",
    "global-state",
    "undefined-name",
    "host-sync",
    "comment",
    "vmap",
    "custom-op",
    "section",
    "deprecation",
)
#: The settings that can differ by path or module.
OVERRIDABLE = (
    *("setup", "cleanup", "flags", "checks", "deprecations", "optional_packages"),
    *("allow_undefined_names", "timeout", "gallery_timeout", "memory", "max_output"),
    "constants",
)


@dataclass(frozen=True)
class PeerOptions:
    """The settings of doctest, Sphinx, doctest-plus and xdoctest, as a front end read them."""

    #: Of pages; None for UTF-8.
    encoding: str | None = None
    #: File names to read as pages, beside reST and Markdown.
    globs: tuple[str, ...] = ()
    #: Suffix and the prefix of doctest-plus's directives in such a file.
    comment_chars: tuple[tuple[str, str], ...] = ()
    #: Path glob and the packages that its examples need.
    subpackage_requires: tuple[tuple[str, tuple[str, ...]], ...] = ()
    #: For `FLOAT_CMP`.
    rtol: float = 1e-5
    atol: float = 1e-8
    remote_data: bool = False
    ufuncs: bool = False
    ignore_import_errors: bool = False
    ignore_syntax_errors: bool = False
    #: The `sphinx.ext.doctest` group of bare `>>>` blocks; empty turns them off.
    bare_group: str = "default"
    style: Literal["freeform", "google", "auto"] = "freeform"
    analysis: Literal["static", "dynamic", "auto"] = "auto"
    #: What xdoctest's `REQUIRES(--flag)` looks in.
    argv: tuple[str, ...] = ()
    #: Where the peer runs examples, if not in the root.
    folder: str | None = None
    #: What myst-nb and nbsphinx are told about the notebook being read.
    conf_py: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Override:
    """Settings for the examples in some files or modules."""

    paths: tuple[str, ...]
    modules: tuple[str, ...]
    #: By their names in `Settings`.
    values: Mapping[str, Any]


def _code(value: object) -> str:
    code = "\n".join(convert(tuple[str, ...], value))
    try:
        compile(code, "<setting>", "exec")
    except SyntaxError as error:
        place = f"{error.msg}, in its line {error.lineno}"
        raise ValueError(f"expected Python code ({place})") from None
    return code


def _constants(value: object) -> dict[str, object]:
    table = convert(Table, value)
    for name, constant in table.items():
        if not name.isidentifier():
            raise ValueError(f"{name!r} is no Python name")
        try:
            ast.literal_eval(repr(constant))
        except (ValueError, SyntaxError):
            raise ValueError(f"{name} must be a number, a string, a boolean or a list") from None
    return dict(table)


def _checks(value: object) -> dict[str, str]:
    table = convert(Table, value)
    if code := next((code for code in table if code not in CHECKS), None):
        raise ValueError(f"there is no check {code!r}. {suggest(code, CHECKS)}")
    return {code: convert(Level, level) for code, level in table.items()}


def _hints(value: object) -> tuple[tuple[str, str], ...]:
    expected = "a list of tables, each with a `pattern` and a `hint`"
    row = Annotated[dict[Literal["pattern", "hint"], str], Meta(min_length=2)]
    rows = convert(Annotated[list[row], Meta(description=expected)], value)
    try:
        return tuple((re.compile(row["pattern"]).pattern, row["hint"]) for row in rows)
    except re.error as error:
        raise ValueError(f"{error.pattern!r} is no regular expression: {error}") from None


def _overrides(value: object) -> tuple[Override, ...]:
    expected = "a list of tables, as `[[tool.docval.overrides]]` gives"
    return tuple(map(_override, convert(Annotated[list[Table], Meta(description=expected)], value)))


def _override(row: dict[str, Any]) -> Override:
    values = {}
    for key, value in row.items():
        if (name := key.replace("-", "_")) not in ("paths", "modules", *OVERRIDABLE):
            known = ", ".join(OVERRIDABLE).replace("_", "-")
            raise ValueError(f"an override cannot set {key!r}; it takes paths, modules, {known}")
        try:
            values[name] = PARSERS[name](value)
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    paths, modules = values.pop("paths", ()), values.pop("modules", ())
    if not paths and not modules:
        raise ValueError("each override needs `paths` or `modules`")
    return Override(paths, modules, values)


def _shard(value: object) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("expected I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


Table = Mapping[str, Any]
Seconds = Annotated[float, Meta(ge=0.001, le=1e9, description="a positive number of seconds")]
Seed = Annotated[int, Meta(ge=0, lt=2**32, description="a whole number from 0 to 4294967295")]
Jobs = Annotated[int, Meta(ge=1, le=4096, description="a whole number from 1 to 4096")]
Percent = Annotated[float, Meta(ge=0, le=100, description="a percentage from 0 to 100")]


@dataclass(frozen=True)
class Settings:
    """`docs/settings.md` describes each. Its annotation says how a value is read."""

    root: Path
    paths: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    gallery: tuple[str, ...] = ()
    python_path: tuple[str, ...] = ()
    scope: Literal["prompts", "all"] = "prompts"
    code_blocks: bool = False
    namespace: Literal["page", "block"] = "page"

    dialect: Annotated[str, functools.partial(convert, Literal[*DIALECTS])] = "docval"
    flags: tuple[str, ...] = ()
    setup: Annotated[str, _code] = ""
    cleanup: Annotated[str, _code] = ""
    seed: Seed | None = None
    cwd: Literal["scratch", "root"] | None = None
    offline: bool | None = None
    writable: tuple[str, ...] = ()
    optional_packages: tuple[str, ...] = ()
    allow_undefined_names: bool = False
    constants: Annotated[Mapping[str, object], _constants] = field(default_factory=dict)
    overrides: Annotated[tuple[Override, ...], _overrides] = ()

    jobs: Jobs | None = None
    timeout: Seconds = 60
    gallery_timeout: Seconds = 600
    max_output: Size = 1_000_000
    memory: Size | None = None
    total_memory: Size | None = None
    isolate: bool = False
    start_method: Literal["fork", "spawn"] = "fork" if sys.platform == "linux" else "spawn"

    checks: Annotated[Mapping[str, Level], _checks] = field(default_factory=dict)
    library_functions: tuple[str, ...] = ()
    deprecations: Literal["ignore", "error"] | None = None
    hints: Annotated[tuple[tuple[str, str], ...], _hints] = ()
    known_failures: str = "docval-known-failures.txt"
    fail_under: Percent | None = None
    strict: bool = False
    audit_skips: bool = False

    cache: bool = True
    cache_size: Size = 200_000_000
    cache_inputs: tuple[str, ...] = ()
    cache_env: tuple[str, ...] = ()
    durations: str | None = None
    shard: Annotated[tuple[int, int], _shard] | None = None
    scheduler: str | None = None

    json: str | None = None
    junit: str | None = None
    warn_only: bool = False
    marks: bool = True
    report_page: bool = True

    #: `[tool.docval.preview]`, which `docval.preview` validates.
    preview: Table = field(default_factory=dict)
    peer: PeerOptions = field(default_factory=PeerOptions)
    #: From `pytest --docval-calls`.
    hears_tests: bool = False

    @property
    def dialect_rules(self) -> Dialect:
        return DIALECTS[self.dialect]

    @property
    def reads_docstrings_statically(self) -> bool:
        """xdoctest reads Python modules from their source, unless it is told to import them."""
        return self.dialect_rules.docstrings == "source" and self.peer.analysis != "dynamic"

    @property
    def runs_in_root(self) -> bool:
        """Whether examples run in the project's root, as the peers' do, or in an empty folder."""
        return self.cwd == "root" or (self.cwd is None and self.dialect_rules.is_peer)

    def relative(self, path: Path | str) -> str:
        """Spell a path as reports do: relative to the root where it lies inside it."""
        absolute = self.root / path
        if ".." in absolute.parts or not absolute.is_relative_to(self.root):
            absolute = absolute.resolve()
            if not absolute.is_relative_to(self.root):
                return absolute.as_posix()
        return absolute.relative_to(self.root).as_posix()


#: Every setting that users can give, by its name in `Settings`, with its parser.
PARSERS = parsers_of(Settings, "root", "peer", "hears_tests")


def override(
    settings: Settings, values: Mapping[str, object], name: Callable[[str], str] = str
) -> Settings:
    """Apply values that are not None. `name` spells a key as its source does, for errors."""
    return replace(settings, **parse_table(PARSERS, values, name))


def is_project(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in ("pyproject.toml", "setup.py", ".git"))


def find_root(start: Path) -> Path:
    """The nearest folder with a `pyproject.toml`, `setup.py` or `.git`; else `start` itself."""
    start = start.resolve()
    return next(filter(is_project, (start, *start.parents)), start)


def read_pyproject(file: Path) -> tuple[str, dict[str, Any]]:
    """The text of a `pyproject.toml` and its tables; both empty where there is no such file."""
    text = read_settings_file(file)
    try:
        return text, tomllib.loads(re.sub(r"\r(?!\n)", "\n", text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else len(text.splitlines())
        odd = re.search(
            r"[^\S \t]|[\u200b\ufeff\u2018-\u201d]", "".join(text.splitlines()[line - 1 : line])
        )
        cause = f"; the line holds a {unicodedata.name(odd[0], 'control character')}" if odd else ""
        raise UsageError(f"{file}:{line}: not valid TOML: {error}{cause}") from None


def load(start: Path) -> Settings:
    """The settings of the project that holds the folder `start`."""
    root = find_root(start)
    file = root / "pyproject.toml"
    tools = read_pyproject(file)[1].get("tool", {})
    table = tools.get("docval", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{file}: `tool.docval` must be a table")
    return override(Settings(root), table, functools.partial(place_of, file, "tool.docval"))


def place_of(file: Path, table: str, key: str) -> str:
    """A setting with its file and line, for an error."""
    text = read_settings_file(file)
    start = max(text.find(f"[{table}"), text.find("[tool.docval"), 0)
    pattern = rf"^[ \t]*(\[+tool\.docval\.|preview\.)?[\"']?{re.escape(key)}[\"']?\s*[=\].]"
    match = re.compile(pattern, re.MULTILINE).search(text, start)
    line = text.count("\n", 0, match.start() if match else start) + 1
    return f"{file}:{line}: {key!r} in [{table}]"
