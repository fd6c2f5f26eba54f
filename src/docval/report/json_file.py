"""The JSON report. `docs/reports.md` describes the format."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from docval.core.config import Settings
from docval.core.files import write_output
from docval.core.model import Report, Result, UnrunBlock, UsageError
from docval.core.plain import from_plain, to_plain

FORMAT = 1


def _stored(value: object) -> Any:
    data = to_plain(value)
    if isinstance(value, Result):  # Only the HTML and `fix` need these, and they are bulky.
        del data["outcomes"], data["graphs"]
    elif isinstance(value, UnrunBlock):
        del data["names"]
    return data


def dumps(report: Report) -> str:
    data = {"format": FORMAT, "claims": report.claims, **to_plain(report)}
    return json.dumps(data, default=_stored, indent=1) + "\n"


def loads(text: str | bytes, name: str) -> Report:
    """Parse and validate a report, which may come from a job that is not trusted."""
    try:
        data = json.loads(text)
        version = data.get("format") if isinstance(data, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError("it has no `format` number")
        if version > FORMAT:
            raise UsageError(f"{name}: format {version} needs a newer docval than this one")
        return from_plain(Report, data)
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name}: not a docval report: {error}") from None


def write(report: Report, path: Path) -> None:
    write_output(path, dumps(report))


def read(path: Path) -> Report:
    try:
        return loads(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None


def recorded_durations(settings: Settings) -> dict[str, float]:
    if settings.durations is None:
        return {}
    report = read(settings.root / settings.durations)
    return {result.id: result.seconds for result in report.examples}
