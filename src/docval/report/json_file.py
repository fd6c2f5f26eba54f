"""The JSON report. `docs/reports.md` describes the format."""

from __future__ import annotations

import json
from pathlib import Path

import msgspec

from docval.core.config import Settings
from docval.core.files import write_output
from docval.core.model import Report, UsageError

FORMAT = 1


def dumps(report: Report) -> str:
    # Only the HTML and `fix` need what is left out, and it is bulky.
    data = msgspec.to_builtins(report)
    for result in data["examples"]:
        del result["outcomes"], result["graphs"]
    for block in data["unrun_blocks"]:
        del block["names"]
    claims = msgspec.to_builtins(report.claims)
    # msgspec's own JSON refuses the lone surrogates that stand for undecodable bytes.
    return json.dumps({"format": FORMAT, "claims": claims, **data}, indent=1) + "\n"


def _finite(text: str) -> float:
    if not abs(number := float(text)) < 1e300:  # Sums of such numbers stay finite too.
        raise ValueError(f"it holds the number {text:.40}")
    return number


def loads(text: str | bytes, name: str) -> Report:
    """Parse and validate a report, which may come from a job that is not trusted."""
    try:
        data = json.loads(text, parse_float=_finite, parse_constant=_finite)
        version = data.get("format") if isinstance(data, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError("it has no `format` number")
        if version > FORMAT:
            raise UsageError(f"{name}: format {version} needs a newer docval than this one")
        return msgspec.convert(data, Report)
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
