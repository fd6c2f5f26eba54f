"""Settings: `[tool.docval]` in `pyproject.toml`, overridden by `conf.py` values and flags."""

from __future__ import annotations

import difflib
import re
import sys
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from docval.core.dialects import DIALECTS, Dialect
from docval.core.model import Level, UsageError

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


@dataclass(frozen=True)
class Override:
    """Settings for the examples in some files or modules."""

    paths: tuple[str, ...]
    modules: tuple[str, ...]
    #: By their names in `Settings`.
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Settings:
    """`docs/settings.md` describes each."""

    root: Path
    paths: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    gallery: tuple[str, ...] = ()
    python_path: tuple[str, ...] = ()
    scope: Literal["prompts", "all"] = "prompts"
    code_blocks: bool = False
    namespace: Literal["page", "block"] = "page"

    dialect: str = "docval"
    flags: tuple[str, ...] = ()
    setup: str = ""
    cleanup: str = ""
    seed: int | None = None
    cwd: Literal["scratch", "root"] | None = None
    offline: bool | None = None
    writable: tuple[str, ...] = ()
    optional_packages: tuple[str, ...] = ()
    allow_undefined_names: bool = False
    overrides: tuple[Override, ...] = ()

    jobs: int | None = None
    timeout: float = 60
    gallery_timeout: float = 600
    max_output: int = 1_000_000
    memory: int | None = None
    total_memory: int | None = None
    isolate: bool = False
    start_method: Literal["fork", "spawn"] = "fork" if sys.platform == "linux" else "spawn"

    checks: Mapping[str, Level] = field(default_factory=dict)
    library_functions: tuple[str, ...] = ()
    deprecations: Literal["ignore", "error"] | None = None
    hints: tuple[tuple[str, str], ...] = ()
    known_failures: str = "docval-known-failures.txt"
    fail_under: float | None = None
    strict: bool = False
    audit_skips: bool = False

    cache: bool = True
    cache_size: int = 200_000_000
    cache_inputs: tuple[str, ...] = ()
    cache_env: tuple[str, ...] = ()
    durations: str | None = None
    shard: tuple[int, int] | None = None
    scheduler: str | None = None

    json: str | None = None
    junit: str | None = None
    warn_only: bool = False
    marks: bool = True
    report_page: bool = True

    #: `[tool.docval.preview]`, which `docval.preview` validates.
    preview: Mapping[str, Any] = field(default_factory=dict)
    peer: PeerOptions = field(default_factory=PeerOptions)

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
        for candidate in (absolute, absolute.resolve()):
            if ".." not in candidate.parts and candidate.is_relative_to(self.root):
                return candidate.relative_to(self.root).as_posix()
        return absolute.resolve().as_posix()


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that names the nearest right spelling."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0)
    return f"Did you mean {nearest[0]!r}?"


_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(i?))?B?", re.IGNORECASE)


def parse_size(value: object) -> int:
    """Bytes from `1000`, `"1MB"` or `"12GiB"`."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match or not float(match[1]):
        raise ValueError("expected a size such as 500MB or 2GiB")
    power = "KMGT".index(match[2].upper()) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _text(value: object) -> str:
    if not isinstance(value, str | Path):
        raise ValueError("expected a string")
    return str(value)


def _texts(value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(i, str | Path) for i in items):
        raise ValueError("expected a list of strings")
    return tuple(map(str, items))


def _code(value: object) -> str:
    code = "\n".join(_texts(value))
    try:
        compile(code, "<setting>", "exec")
    except SyntaxError as error:
        raise ValueError(
            f"expected Python code ({error.msg}, in its line {error.lineno})"
        ) from None
    return code


def _switch(value: object) -> bool:
    # `sphinx-build -D` gives strings.
    spelled = {"1": True, "true": True, "0": False, "false": False}.get(str(value).lower())
    if spelled is None:
        raise ValueError("expected true or false")
    return spelled


def _number(kind: type[float], low: float, high: float, expected: str) -> Callable[[object], float]:
    def parse(value: object) -> float:
        try:
            if low <= (number := kind(str(value))) <= high:
                return number
        except ValueError:
            pass
        raise ValueError(f"expected {expected}")

    return parse


def _choice(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise ValueError(
                f"expected one of {', '.join(choices)}. {suggest(str(value), choices)}"
            )
        return str(value)

    return parse


def _table(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("expected a table")
    return dict(value)


def _checks(value: object) -> dict[str, str]:
    table = _table(value)
    for code in table:
        if code not in CHECKS:
            raise ValueError(f"there is no check {code!r}. {suggest(code, CHECKS)}")
    return {code: _choice("error", "note", "off")(level) for code, level in table.items()}


def _hints(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, list | tuple) or not all(
        isinstance(row, Mapping) and set(row) == {"pattern", "hint"} for row in value
    ):
        raise ValueError("expected a list of tables, each with a `pattern` and a `hint`")
    try:
        return tuple(
            (re.compile(_text(row["pattern"])).pattern, _text(row["hint"])) for row in value
        )
    except re.error as error:
        raise ValueError(f"{error.pattern!r} is no regular expression: {error}") from None


def _overrides(value: object) -> tuple[Override, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError("expected a list of tables, as `[[tool.docval.overrides]]` gives")
    return tuple(_override(_table(row)) for row in value)


def _override(row: dict[str, Any]) -> Override:
    values = {}
    for key, value in row.items():
        name = str(key).replace("-", "_")
        if name not in ("paths", "modules", *OVERRIDABLE):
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


_seconds = _number(float, 0.001, 1e9, "a positive number of seconds")

#: Every setting that users can give, by its name in `Settings`, with its parser.
PARSERS: dict[str, Callable[[object], Any]] = {
    "paths": _texts,
    "modules": _texts,
    "exclude": _texts,
    "gallery": _texts,
    "python_path": _texts,
    "scope": _choice("prompts", "all"),
    "code_blocks": _switch,
    "namespace": _choice("page", "block"),
    "dialect": _choice(*DIALECTS),
    "flags": _texts,
    "setup": _code,
    "cleanup": _code,
    "seed": _number(int, 0, 2**32 - 1, "a whole number from 0 to 4294967295"),
    "cwd": _choice("scratch", "root"),
    "offline": _switch,
    "writable": _texts,
    "optional_packages": _texts,
    "allow_undefined_names": _switch,
    "overrides": _overrides,
    "jobs": _number(int, 1, 4096, "a whole number from 1 to 4096"),
    "timeout": _seconds,
    "gallery_timeout": _seconds,
    "max_output": parse_size,
    "memory": parse_size,
    "total_memory": parse_size,
    "isolate": _switch,
    "start_method": _choice("fork", "spawn"),
    "checks": _checks,
    "library_functions": _texts,
    "deprecations": _choice("ignore", "error"),
    "hints": _hints,
    "known_failures": _text,
    "fail_under": _number(float, 0, 100, "a percentage from 0 to 100"),
    "strict": _switch,
    "audit_skips": _switch,
    "cache": _switch,
    "cache_size": parse_size,
    "cache_inputs": _texts,
    "cache_env": _texts,
    "durations": _text,
    "shard": _shard,
    "scheduler": _text,
    "json": _text,
    "junit": _text,
    "warn_only": _switch,
    "marks": _switch,
    "report_page": _switch,
    "preview": _table,
}


def override(
    settings: Settings, values: Mapping[str, object], name: Callable[[str], str] = str
) -> Settings:
    """Apply values that are not None. `name` spells a key as its source does, for errors."""
    parsed = {}
    for key, value in values.items():
        attribute = key.replace("-", "_")
        if attribute not in PARSERS:
            known = (known.replace("_", "-") for known in PARSERS)
            raise UsageError(f"{name(key)}: unknown setting. {suggest(key, known)}")
        if value is not None:
            try:
                parsed[attribute] = PARSERS[attribute](value)
            except ValueError as error:
                raise UsageError(f"{name(key)} is {value!r}: {error}") from None
    return replace(settings, **parsed)


def find_root(start: Path) -> Path:
    """The nearest folder with a `pyproject.toml`, `setup.py` or `.git`; else `start` itself."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if any((folder / mark).exists() for mark in ("pyproject.toml", "setup.py", ".git")):
            return folder
    return start


def read_pyproject(file: Path) -> tuple[str, dict[str, Any]]:
    """The text of a `pyproject.toml` and its tables; both empty where there is no such file."""
    try:
        data = file.read_bytes()
        wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = data.decode("utf-16" if wide else "utf-8-sig")
        return text, tomllib.loads(re.sub(r"\r(?!\n)", "\n", text))
    except FileNotFoundError:
        return "", {}
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}:{line}: this is not UTF-8, which TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else len(text.splitlines())
        odd = re.search(
            r"[^\S \t]|[\u200b\ufeff\u2018-\u201d]", "".join(text.splitlines()[line - 1 : line])
        )
        cause = f"; the line holds a {unicodedata.name(odd[0], 'control character')}" if odd else ""
        raise UsageError(f"{file}:{line}: not valid TOML: {error}{cause}") from None
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}") from None


def load(start: Path) -> Settings:
    """The settings of the project that holds the folder `start`."""
    root = find_root(start)
    file = root / "pyproject.toml"
    text, tables = read_pyproject(file)
    tools = tables.get("tool", {})
    table = tools.get("docval", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{file}: `tool.docval` must be a table")

    def name(key: str) -> str:
        section = max(text.find("[tool.docval"), 0)
        pattern = rf"^[ \t]*(\[+tool\.docval\.)?[\"']?{re.escape(key)}[\"']?\s*[=\].]"
        match = re.compile(pattern, re.MULTILINE).search(text, section)
        line = text.count("\n", 0, match.start() if match else section) + 1
        return f"{file}:{line}: {key!r} in [tool.docval]"

    return override(Settings(root), table, name)
