"""The JSON report. `docs/reports.md` describes the format."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import msgspec

from docval.core.config import Settings
from docval.core.files import write_output
from docval.core.model import Report, UsageError

FORMAT = 1
_NEVER_LEFT_OUT = (("shape", ()), ("line", 0), ("path", ""), ("name", ""), ("type", ""))


def dumps(report: Report) -> str:
    # Only the HTML and `fix` need what is left out.
    data = msgspec.to_builtins(report)
    for result in data["examples"]:
        del result["graphs"]
        result["outcomes"] = [_brief({**each, "replacement": None}) for each in result["outcomes"]]
    for block in data["unrun_blocks"]:
        del block["names"]
    claims = msgspec.to_builtins(report.claims)
    # msgspec's own JSON refuses the lone surrogates that stand for undecodable bytes.
    # An example takes one line, since indenting would give each of its numbers one.
    examples = ",\n  ".join(map(json.dumps, data.pop("examples")))
    totals = json.dumps({"format": FORMAT, "claims": claims, **data}, indent=1)
    return totals.removesuffix("\n}") + f',\n "examples": [\n  {examples}\n ]\n}}\n'


def _brief(record: dict[str, Any]) -> dict[str, Any]:
    """Without the empty fields, of which each statement has many. A scalar's shape is `[]`."""
    kept = {key: v for key, v in record.items() if v or (key, v) in _NEVER_LEFT_OUT}
    if "computed" in kept:
        computed = kept["computed"]
        kept["computed"] = _brief(
            {**computed, "values": [*map(_brief, computed.get("values", ()))]}
        )
    return kept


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
