"""Decides which statements cannot be checked here: those that lack a device, or an earlier name."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from inspect import ismodule, isroutine
from types import ModuleType
from typing import Any

from docval.core.flow import ANY_NAME, GRADIENTS, names_of
from docval.core.paths import is_installed
from docval.worker.requirements import needs_device

_DEVICE = r"(?P<device>CUDA|MPS|XPU)"
#: How torch says that a device is absent. Without a `device` group, it means CUDA.
_ABSENT_DEVICE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"not (?:compiled|built) with {_DEVICE}",
        rf"not linked with support for {_DEVICE} devices",
        rf"Could not run '.*' with arguments from the '\w*?{_DEVICE}' backend",
        rf"(?:Cannot|can't) .* {_DEVICE}.* without ATen_\w+ library",
        rf"No {_DEVICE} (?:GPUs|devices) are available",
        rf"{_DEVICE} (?:backend )?is (?:not |un)available",
        rf"{_DEVICE} device but torch\.\w+\.is_available\(\) is False",
        rf"torch\.{_DEVICE}\.\w+ (?:requires \w+ support|not available)",
        rf"Cannot initialize {_DEVICE}",
        rf"module 'torch\._C' has no attribute '_{_DEVICE}_",
        rf"{_DEVICE} device count is zero",
        r"Tried to instantiate dummy base class",
        r"Found no NVIDIA driver|CUDA driver (?:version is insufficient|initialization failed)",
        r"Cannot access accelerator device when none is available|No accelerator (?:is )?available",
        r"Need to provide pin_memory allocator|pin_memory=True requires a CUDA",
        r"doesn't have NCCL built in|ProcessGroupNCCL is only supported with GPUs",
    )
]
_NO_PROCESS_GROUP = re.compile(
    r"Default process group has not been initialized"
    r"|environment variable (?:RANK|WORLD_SIZE|MASTER_ADDR|MASTER_PORT) expected, but not set"
)


def absent_device(error: BaseException) -> str | None:
    """The reason to skip, where an error or its cause says that a device or rank is missing."""
    cause: BaseException | None = error
    for _ in range(10):
        if cause is None:
            break
        text = " ".join(argument[:2000] for argument in cause.args if isinstance(argument, str))
        if _NO_PROCESS_GROUP.search(text):
            return "needs a process group"
        if "invalid device ordinal" in text:
            return "needs more CUDA devices"
        for pattern in _ABSENT_DEVICE:
            if (match := pattern.search(text)) and (reason := _lacking(match)):
                return reason
        cause = cause.__cause__
    return None


def shows_absent_device(text: str) -> str | None:
    """The reason to skip, where an output comes from a device that is missing."""
    match = re.search(rf"\b{_DEVICE}\b", text, re.IGNORECASE)
    return _lacking(match) if match else None


def _lacking(match: re.Match[str]) -> str | None:
    if "torch" not in sys.modules:
        return None
    from docval.pytorch import runtime

    device = (match.groupdict().get("device") or "cuda").lower()
    return needs_device(device) if runtime.device_memory(device) is None else None


def spared(source: str, namespace: Mapping[str, object]) -> frozenset[str]:
    """The names whose objects a skipped statement's calls would leave as they are."""
    names = names_of(source)
    kinds: tuple[type, ...] = (int, float, complex, str, bytes, range)
    # Installed libraries follow torch in marking a call that changes a tensor.
    marked = any(name.endswith(("_", "hook", "grad")) for name in names.mentioned)
    code = [value for value in map(namespace.get, names.read) if callable(value) or ismodule(value)]
    if "torch" in sys.modules and not marked and not any(map(_may_write, code)):
        kinds += (sys.modules["torch"].Tensor,)
    handed = names.called | names.passed
    data = (name for name in names.given - handed if _is_data(namespace.get(name)))
    return frozenset(name for name in handed if isinstance(namespace.get(name), kinds)).union(data)


def _is_data(value: object) -> bool:
    """A call that is made for its result only reads arrays, containers and functions."""
    is_code = isroutine(value) or isinstance(value, type)
    return is_code or type(value).__module__ == "builtins" or hasattr(type(value), "shape")


def _may_write(code: object) -> bool:
    module = code if ismodule(code) else sys.modules.get(getattr(code, "__module__", ""))
    own = not is_installed(getattr(module, "__file__", None) or "")
    return own or str(getattr(code, "__name__", "")).endswith("_")


class Gaps:
    """The names that lack their documented value, because a statement did not run to its end."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        #: Statements that use one of these are not run.
        self._spoiled: dict[str, str] = {}
        #: A `NameError` for one of these is a skip.
        self._missing: dict[str, str] = {}

    def leave(self, source: str, reason: str, *, spoil: bool, mutates: bool = False) -> None:
        """Record a statement that was left out. With `spoil`, older values count as wrong too."""
        names = names_of(source)
        lacking = set(names.bound)
        if mutates:
            lacking |= {name for name in names.changed | names.called if not self._is_code(name)}
        if spoil:
            lacking |= names.changed & {GRADIENTS}
        (self._spoiled if spoil else self._missing).update(dict.fromkeys(lacking, reason))

    def fill(self, source: str) -> None:
        """Record a statement that ran."""
        if self._spoiled or self._missing:
            names = names_of(source)
            for name in names.bound - {ANY_NAME} | names.changed & {GRADIENTS}:
                self._spoiled.pop(name, None)
                self._missing.pop(name, None)

    def blocking(self, source: str) -> str | None:
        used = names_of(source).used if self._spoiled else ()
        return next((reason for name, reason in self._spoiled.items() if name in used), None)

    def explaining(self, error: BaseException) -> str | None:
        return self.reason_for(error.name) if isinstance(error, NameError) and error.name else None

    def reason_for(self, name: str) -> str | None:
        """Why a name lacks its value, if it does."""
        gaps = self._missing | self._spoiled
        return gaps.get(name) or (None if name in self._namespace else gaps.get(ANY_NAME))

    def spoil(self, names: Iterable[str], reason: str) -> None:
        self._spoiled.update(dict.fromkeys(names, reason))

    def snapshot(self) -> Callable[[], None]:
        """A function that puts the namespace and its gaps back as they are now."""
        tables: list[dict[str, Any]] = [self._namespace, self._spoiled, self._missing]
        copies = [dict(table) for table in tables]

        def restore() -> None:
            for table, copy in zip(tables, copies, strict=True):
                table.clear()
                table.update(copy)

        return restore

    def _is_code(self, name: str) -> bool:
        return name not in self._namespace or isinstance(self._namespace[name], ModuleType | type)
