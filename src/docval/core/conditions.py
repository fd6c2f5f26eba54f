"""Parses the conditions of `REQUIRES(...)`. Workers test whether they hold."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from docval.core.setting_types import parse_size, suggest

if TYPE_CHECKING:
    from packaging.requirements import Requirement

DEVICES = ("cuda", "mps", "xpu")
SYSTEMS = ("win32", "linux", "darwin", "aix", "freebsd", "cygwin", "cywgin")
_OS_NAMES = ("posix", "nt", "java")
_PYTHONS = ("cpython", "ironpython", "jython", "pypy", "py2", "py3")
WORDS = (*DEVICES, *SYSTEMS, *_OS_NAMES, *_PYTHONS, "remote-data")
_PREFIXES = ("memory:", "module:", "env:", "package:", "not:")
VARIABLE = re.compile(r"([^=!]+?)\s*(?:(==|!=)\s*(.*))?")


def problem(condition: str) -> str | None:
    """Why a condition is malformed."""
    kind, colon, argument = condition.partition(":")
    if condition.lower() in WORDS or condition.startswith("-"):
        return None
    if not colon:
        requirement = parse_requirement(condition)
        if requirement and requirement.specifier:
            return None
        if requirement:
            close = suggest(condition, WORDS)
            return f"unknown condition {condition!r}. {close} A module is 'module:{condition}'."
        return f"{condition!r} is no condition; a version is written as 'torch>=2.4'"
    if kind + colon not in _PREFIXES:
        return f"unknown condition {condition!r}. {suggest(kind + colon, _PREFIXES)}"
    if kind == "not":
        return problem(argument)
    if kind == "memory":
        try:
            parse_size(argument)
        except ValueError as error:
            return f"{condition!r}: {error}"
    elif not argument.strip() or (kind == "env" and not VARIABLE.fullmatch(argument)):
        return f"{condition!r} needs a name after the colon"
    return None


def device_of(conditions: Sequence[str]) -> str | None:
    return next((name for name in map(str.lower, conditions) if name in DEVICES), None)


def memory_of(conditions: Sequence[str]) -> int:
    sizes = (c.removeprefix("memory:") for c in conditions if c.startswith("memory:"))
    return max((parse_size(size) for size in sizes if not problem(f"memory:{size}")), default=0)


def variable_of(condition: str) -> str | None:
    """The environment variable that a condition reads."""
    kind, _, argument = condition.removeprefix("not:").partition(":")
    match = VARIABLE.fullmatch(argument) if kind == "env" else None
    return match[1].strip() if match else None


def parse_requirement(text: str) -> Requirement | None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return Requirement(text)
    except InvalidRequirement:
        return None
