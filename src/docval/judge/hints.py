"""Recognises common causes of failure. A project's `hints` setting extends the table."""

from __future__ import annotations

import itertools
import os
import re
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path, PurePath

from docval.core.config import Settings
from docval.core.flow import ANY_NAME, names_of
from docval.core.gaps import Need
from docval.core.import_lines import import_line, nearest_name, package_in, project_packages
from docval.core.model import Example, Finding
from docval.judge.findings import statement_at

#: The cause of a `NameError` is this and the name.
UNDEFINED = "undefined name "
IMPORT_HINT = "Add `{}` to the example, or to the `setup` setting."
DEFINE_HINT = "Define or import `{}` in the example, or in the `setup` setting."

_NO_MODULE = re.compile(r"No module named '(\w+)")
#: A pattern for `code: message`, the cause and the remedy. `\1` stands for the pattern's group.
_PATTERNS: tuple[tuple[str | re.Pattern[str], str, str], ...] = (
    (
        _NO_MODULE,
        r"missing package \1",
        r"Install \1, add it to `optional-packages`, or mark the example "
        r"`# docval: +REQUIRES(module:\1)`.",
    ),
    (
        r"^\w+: (?:ModuleNotFoundError|ImportError): (?!cannot import name)",
        "missing package",
        "Install the package, or mark the example `# docval: +REQUIRES(module:NAME)`.",
    ),
    (
        r"backward through the graph a second time",
        "second backward",
        "Run the forward pass again, or give the first backward `retain_graph=True`.",
    ),
    (
        r"register_hooks on a saved tensor after it has been freed",
        "saved tensor already freed",
        "Register the hooks before backward, which frees what the graph saved.",
    ),
    (
        r"needed for gradient computation has been modified",
        "in-place edit of a saved tensor",
        "Backward needs the old values: use the out-of-place operation, or edit a `.clone()`.",
    ),
    (
        r"leaf Variable that requires grad is being used in an in-place",
        "in-place edit of a leaf",
        "Make the edit under `torch.no_grad()`.",
    ),
    (
        r"does not require grad and does not have a grad_fn",
        "backward without a graph",
        "Give an input `requires_grad=True`, and compute the result outside `torch.no_grad()`.",
    ),
    (
        r"grad can be implicitly created only for scalar outputs",
        "backward of a non-scalar",
        "Reduce the result first, as in `y.sum().backward()`, or pass a gradient.",
    ),
    (
        r"^memory:|out of memory|can't allocate memory|MemoryError",
        "out of memory",
        "Use less, raise the `memory` setting, or mark it `# docval: +REQUIRES(memory:SIZE)`.",
    ),
    (
        r"^timeout:",
        "timeout",
        "If it needs longer, mark it `# docval: +TIMEOUT(seconds)` or raise the `timeout` setting.",
    ),
    (
        r"^output-limit:",
        "too much output",
        "Print less, or raise the `max-output` setting.",
    ),
    (
        r"EOF when reading a line|reading from stdin",
        "waits for input",
        "Examples have no keyboard: assign the value in place of `input()`.",
    ),
    (
        r"URLError|ConnectionError|gaierror|Network is unreachable|name resolution",
        "no network",
        "Turn the `offline` setting on, to skip what needs another machine.",
    ),
    (
        r"process group has not been initialized|environment variable \w+ expected, but not set",
        "no process group",
        "Start a process group in `setup`, or mark the example `# docval: +REQUIRES(env:RANK)`.",
    ),
)
_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")
_MISSING_FILE = re.compile(
    r"(?:No such file or directory: |FileNotFoundError: (?!\[))"
    r"['\"]?([^'\"\n]+?)(?:['\"]| not found|$)",
    re.M,
)
_CLOSING = re.compile(r"[)\]}][)\]}, ]*")
_DEFINITION = re.compile(r"@|(?:import|from|def|class) ")
_RAW_SAVED = re.compile(r"\b_raw_saved_\w")


def _undefined(name: str, finding: Finding, example: Example, root: Path) -> tuple[str, str]:
    above = [it for it in example.unrun if it.path != finding.path or it.line < finding.line]
    if block := next((it for it in reversed(above) if {name, ANY_NAME} & {*it.names}), None):
        hint = f"`{name}` is defined in a block above that did not run: {block.reason}."
        return "name from a block that did not run", hint
    folders = [Path(example.module.top_level)] if example.module else project_packages(root)
    packages = [package_in(folder) for folder in folders if folder.is_dir()]
    if line := import_line(name, packages):
        return UNDEFINED + name, IMPORT_HINT.format(line)
    nearest = nearest_name(name, (own for package in packages for own in package.names))
    if nearest and nearest != name:
        return UNDEFINED + name, f"Did you mean {nearest!r}?"
    statement = statement_at(example, finding)
    if not (statement and Need.NAME in statement.tolerates):
        return UNDEFINED + name, DEFINE_HINT.format(name)
    # No fragment, although it could be one: the name was taken for a slip or for a library's.
    if f"{name}." in statement.source and PathFinder.find_spec(name):
        return UNDEFINED + name, IMPORT_HINT.format(f"import {name}")
    return UNDEFINED + name, f"Check the spelling of `{name}`, or import it."


def _leftover(finding: Finding, example: Example) -> str | None:
    """A hint for plain code that fails on a variable of an earlier block of its page."""
    at_fault = statement_at(example, finding)
    if finding.code != "error" or example.module or not at_fault:
        return None
    if not at_fault.plain or at_fault.is_documented:
        return None
    earlier = itertools.takewhile(lambda it: it is not at_fault, example.statements)
    setters = {name: it for it in earlier for name in names_of(it.source).bound}
    for name in sorted(names_of(at_fault.source).read & setters.keys()):
        setter = setters[name]
        if setter.block != at_fault.block and not _DEFINITION.match(setter.source):
            return (
                f"`{name}` has its value from line {setter.line}. If each block of this page "
                'stands alone, set `namespace = "block"`.'
            )
    return None


def _exists_under_root(name: str, settings: Settings) -> bool:
    return not PurePath(name).is_absolute() and os.path.exists(settings.root / name)


def _recognise(
    finding: Finding, text: str, example: Example, settings: Settings
) -> tuple[str, str] | None:
    if finding.code == "crash" and any(_RAW_SAVED.search(s.source) for s in example.statements):
        return (
            "use after free",
            "A raw saved tensor was probably used after its graph was freed: keep the output "
            "alive, and register hooks before backward.",
        )
    if finding.code == "import" and (package := _NO_MODULE.search(text)):
        hint = f"Install {package[1]}, add it to `optional-packages`, or `exclude` this module."
        return f"missing package {package[1]}", hint
    if undefined := _UNDEFINED.search(text):
        return _undefined(undefined[1], finding, example, settings.root)
    missing = _MISSING_FILE.search(text)
    if missing and settings.cwd != "root" and _exists_under_root(missing[1], settings):
        return (
            "file under the project's root",
            f'{missing[1]} exists under the root: set `cwd = "root"` to run examples there.',
        )
    for pattern, cause, hint in _PATTERNS:
        if match := re.search(pattern, text):
            return match.expand(cause), match.expand(hint)
    return None


def _stray_bracket(finding: Finding, output: str, example: Example) -> Finding | None:
    """A line of closing brackets under a statement is read as output, but was meant as code."""
    statement = statement_at(example, finding)
    claim = statement.claim if statement else None
    first = claim.text.partition("\n")[0].strip() if claim and claim.form == "prompt" else ""
    if not claim or not _CLOSING.fullmatch(first) or output.lstrip()[:1] == first[0]:
        return None
    message = f"a stray `{first}`: the statement above it is already complete"
    hint = "Remove the line, or a bracket that closes the statement too early."
    return replace(finding, code="syntax", line=claim.line, message=message, detail="", hint=hint)


def with_hint(finding: Finding, happened: str, example: Example, settings: Settings) -> Finding:
    """`happened` is the whole text of the error or output, which the message may shorten."""
    text = f"{finding.code}: {happened}"
    for pattern, hint in settings.hints:
        if (
            re.search(pattern, text)
            or re.search(pattern, happened)
            or re.search(pattern, finding.message)
        ):
            return replace(finding, hint=hint, cause=pattern)
    if finding.code == "output":
        return _stray_bracket(finding, happened, example) or finding
    if finding.hint:
        return finding
    cause, remedy = _recognise(finding, text, example, settings) or (finding.cause, None)
    return replace(finding, cause=cause, hint=remedy or _leftover(finding, example))
