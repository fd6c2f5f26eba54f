"""The parts of a cache key that are known before an example runs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import operator
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import docval
from docval.cache.content import Contents
from docval.core import machine
from docval.core.conditions import memory_of, variable_of
from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.model import Example, ModuleSource
from docval.core.paths import is_installed

#: These choose, schedule or report examples, and change no verdict.
_NO_VERDICT = {
    *("root", "paths", "modules", "exclude", "gallery", "jobs", "start_method", "shard"),
    *("scheduler", "durations", "cache", "cache_size", "known_failures", "fail_under", "strict"),
    *("json", "junit", "warn_only", "marks", "report_page", "preview", "total_memory"),
}
#: Python and torch read these themselves, unseen.
_VARIABLES = re.compile(
    r"(?:PY)?TORCH.*|(?:OMP|MKL|ATEN|CUBLAS|CUDNN)_.*|PYTHON(?:HASHSEED|OPTIMIZE|WARNINGS)|TZ"
)
#: Lines of a RECORD that name where it was installed, not what.
_LOCAL_RECORD = re.compile(
    rb"\.\./|_+editable|[^/]*+(?:(?<=-info)/(?:direct_url|INSTALLER|REQUESTED))|[^/,]*+(?<=\.pth),"
)


def installed_packages() -> dict[str, str]:
    """A digest for each installed distribution, and for docval, which may be a checkout."""
    found = {"Python": platform.python_version() + sys.implementation.name}
    folders = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    folders += [folder for folder in sys.path if is_installed(folder + os.sep)]
    for folder in dict.fromkeys(folders):
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(folder)):
                if name.endswith((".dist-info", ".egg-info")):
                    found.setdefault(name.rpartition(".")[0], _record(Path(folder, name, "RECORD")))
    ours = sorted(Path(docval.__file__).parent.rglob("*.py"))
    return found | {"docval": digest(*(file.read_bytes() for file in ours))}


def _record(file: Path) -> str:
    with contextlib.suppress(OSError):
        lines = file.read_bytes().splitlines()
        return digest(
            b"".join([k for k in lines if k[-2:] != b",," and not _LOCAL_RECORD.match(k)])
        )
    return ""


def environment_key(settings: Settings, contents: Contents) -> dict[str, str]:
    """By what a miss is blamed on."""
    options = {k: v for k, v in vars(settings).items() if k not in _NO_VERDICT}
    folder = settings.peer.folder and settings.relative(settings.peer.folder)
    options["peer"] = dataclasses.replace(settings.peer, argv=(), folder=folder)
    variables = sorted({*filter(_VARIABLES.fullmatch, os.environ), *settings.cache_env})
    packages = installed_packages()
    return {
        "a setting": digest(json.dumps(options, default=_portable, sort_keys=True)),
        "an installed package": digest(json.dumps(packages, sort_keys=True), *_checkouts(settings)),
        "the device": digest(machine.devices()),
        **{f"the environment variable {n}": contents.value(f"variable:{n}") for n in variables},
        "a declared input": digest(*(contents.value(f"glob:{g}") for g in settings.cache_inputs)),
    }


def _checkouts(settings: Settings) -> list[str]:
    """Where editable installs and `PYTHONPATH` point, with this project's root left unnamed."""
    folders = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    places = [os.path.abspath(folder) for folder in folders]
    for folder in (Path(folder) for folder in sys.path if is_installed(folder + os.sep)):
        for file in sorted([*folder.glob("*.pth"), *folder.glob("_*editable*.py")]):
            with contextlib.suppress(OSError):
                places.append(file.read_text(errors="replace"))
    root = re.compile(rf"{re.escape(str(settings.root))}(?![\w.-])")
    return [root.sub("", place) for place in places]


def example_key(example: Example, settings: Settings, contents: Contents) -> str:
    """Holds no line number, so an edit above an example leaves it alone."""
    parts = [json.dumps(example, default=_portable)]
    conditions = sorted({c for statement in example.statements for c in statement.requires})
    for condition in conditions:
        if variable := variable_of(condition):
            parts.append(contents.value(f"variable:{variable}"))
        elif condition.startswith("memory:"):
            parts.append(str(machine.total_memory() >= memory_of([condition])))
        else:
            parts.append(str(condition.removeprefix("not:") in settings.peer.argv))
    if example.module and is_installed(example.module.file):
        parts.append(contents.value(f"installed:{example.module.top_level}"))
    return digest(*parts)


def _portable(value: object) -> Any:
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, ModuleSource):
        return value.name
    kind: Any = type(value)
    return kind.__name__, _all_but_lines(kind)(value)


@functools.cache
def _all_but_lines(kind: Any) -> Callable[[object], object]:
    names = (field.name for field in dataclasses.fields(kind))
    return operator.attrgetter(*(name for name in names if name not in ("line", "end_line")))
