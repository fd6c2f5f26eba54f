"""Tests whether the conditions of `REQUIRES(...)` hold here."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import platform
import sys
from collections.abc import Sequence

from docval.core.conditions import (
    DEVICES,
    SYSTEMS,
    VARIABLE,
    WORDS,
    device_of,
    memory_of,
    parse_requirement,
    problem,
)
from docval.core.config import Settings
from docval.core.machine import show_size, total_memory
from docval.core.setting_types import parse_size
from docval.gaps import wording


def unmet(conditions: Sequence[str], settings: Settings) -> str | None:
    """The reason to skip. `memory:` means that of the device named beside it, else the host's."""
    device = device_of(conditions)
    for condition in sorted(conditions, key=lambda condition: condition.startswith("memory:")):
        if not _holds(condition, device, settings):
            size = memory_of(conditions)
            return wording.unmet(condition, device, show_size(size) if size else None)
    return None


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
        return _findable(argument) or _version_fits(argument)
    if kind == "env" and (match := VARIABLE.fullmatch(argument)):
        value = os.environ.get(match[1])
        return (value == match[3]) == (match[2] == "==") if match[2] else bool(value)
    if word == "remote-data":
        return settings.peer.remote_data and not settings.offline
    if word in SYSTEMS:
        return sys.platform.startswith(word.replace("cywgin", "cygwin"))
    if word in WORDS:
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


def _version_fits(text: str) -> bool:
    if not (requirement := parse_requirement(text)):
        return False
    try:
        name = requirement.name
        version = (
            platform.python_version() if name == "python" else importlib.metadata.version(name)
        )
    except importlib.metadata.PackageNotFoundError:
        return False
    return requirement.specifier.contains(version, prereleases=True)
