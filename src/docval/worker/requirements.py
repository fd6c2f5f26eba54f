"""The conditions of `REQUIRES(...)`."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from docval.core.config import Settings, parse_size, suggest
from docval.core.machine import show_size, total_memory

if TYPE_CHECKING:
    from packaging.requirements import Requirement

DEVICES = ("cuda", "mps", "xpu")
_SYSTEMS = ("win32", "linux", "darwin", "aix", "freebsd", "cygwin", "cywgin")
_OS_NAMES = ("posix", "nt", "java")
_PYTHONS = ("cpython", "ironpython", "jython", "pypy", "py2", "py3")
_WORDS = (*DEVICES, *_SYSTEMS, *_OS_NAMES, *_PYTHONS, "remote-data")
_PREFIXES = ("memory:", "module:", "env:", "package:", "not:")
_VARIABLE = re.compile(r"([^=!]+?)\s*(?:(==|!=)\s*(.*))?")


def problem(condition: str) -> str | None:
    """Why a condition is malformed."""
    kind, colon, argument = condition.partition(":")
    if condition.lower() in _WORDS or condition.startswith("-"):
        return None
    if not colon:
        requirement = _requirement(condition)
        if requirement and requirement.specifier:
            return None
        if requirement:
            close = suggest(condition, _WORDS)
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
    elif not argument.strip() or (kind == "env" and not _VARIABLE.fullmatch(argument)):
        return f"{condition!r} needs a name after the colon"
    return None


def unmet(conditions: Sequence[str], settings: Settings) -> str | None:
    """The reason to skip. `memory:` means that of the device named beside it, else the host's."""
    device = device_of(conditions)
    for condition in sorted(conditions, key=lambda condition: condition.startswith("memory:")):
        if not _holds(condition, device, settings):
            reason = _describe(condition, device)
            if condition == device and (size := memory_of(conditions)):
                reason += f" with {show_size(size)} of memory"
            return reason
    return None


def device_of(conditions: Sequence[str]) -> str | None:
    return next((name for name in map(str.lower, conditions) if name in DEVICES), None)


def memory_of(conditions: Sequence[str]) -> int:
    sizes = (c.removeprefix("memory:") for c in conditions if c.startswith("memory:"))
    return max((parse_size(size) for size in sizes if not problem(f"memory:{size}")), default=0)


def variable_of(condition: str) -> str | None:
    """The environment variable that a condition reads."""
    kind, _, argument = condition.removeprefix("not:").partition(":")
    match = _VARIABLE.fullmatch(argument) if kind == "env" else None
    return match[1].strip() if match else None


def needs_device(device: str) -> str:
    return f"needs {'a' if device == 'cuda' else 'an'} {device.upper()} device"


def _describe(condition: str, device: str | None) -> str:
    kind, _, argument = condition.partition(":")
    if condition.lower() in DEVICES:
        return needs_device(condition.lower())
    if kind == "memory":
        return f"needs {argument} of {device.upper() + ' ' if device else ''}memory"
    if condition == "remote-data":
        return "needs remote data"
    wording = {
        "module": "needs the module {}",
        "package": "needs {}",
        "env": "needs the environment variable {}",
        "not": "does not run with {}",
    }
    return wording[kind].format(argument) if kind in wording else f"needs {condition}"


def _holds(condition: str, device: str | None, settings: Settings) -> bool:
    kind, _, argument = (part.strip() for part in condition.partition(":"))
    word = condition.lower()
    if problem(condition):
        return False
    if condition.startswith("-"):
        return condition in settings.peer.argv
    if kind == "not":
        return not _holds(argument, device, settings)
    if word in DEVICES:
        return _device_memory(word) is not None
    if kind == "memory":
        return ((_device_memory(device) or 0) if device else total_memory()) >= parse_size(argument)
    if kind == "module":
        return _findable(argument)
    if kind == "package":
        from pytest_doctestplus.utils import ModuleChecker

        return bool(ModuleChecker().check(argument))
    if kind == "env" and (match := _VARIABLE.fullmatch(argument)):
        value = os.environ.get(match[1])
        return (value == match[3]) == (match[2] == "==") if match[2] else bool(value)
    if word == "remote-data":
        return settings.peer.remote_data and not settings.offline
    if word in _SYSTEMS:
        return sys.platform.startswith(word.replace("cywgin", "cygwin"))
    if word in _WORDS:
        return word in (os.name, sys.implementation.name, "py3")
    return _version_fits(condition)


def _findable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:
        return False
    except ValueError:  # Loaded, but made without a spec.
        return module in sys.modules


def _device_memory(device: str) -> int | None:
    if not _findable("torch"):
        return None
    from docval.pytorch import runtime

    return runtime.device_memory(device)


def _requirement(text: str) -> Requirement | None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def _version_fits(text: str) -> bool:
    requirement = _requirement(text)
    assert requirement is not None
    try:
        name = requirement.name
        version = (
            platform.python_version() if name == "python" else importlib.metadata.version(name)
        )
    except importlib.metadata.PackageNotFoundError:
        return False
    return requirement.specifier.contains(version, prereleases=True)
