"""Changes to a verdict for what only `conf.py` knows: mocked packages and expected failures."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from docval.core.model import Finding, Result

_MOCKED = "which autodoc mocks"
_MISSING = re.compile(r"No module named '(\w+)")


def excused(result: Result, findings: Collection[Finding], reason: str) -> Result:
    """Count the statements behind these errors as skipped."""
    places = {(finding.path, finding.line) for finding in findings}
    outcomes = tuple(
        replace(each, state="skipped", reason=reason) if (each.path, each.line) in places else each
        for each in result.outcomes
    )
    demoted = (replace(f, severity="note") if f in findings else f for f in result.findings)
    result = replace(result, findings=tuple(demoted), outcomes=outcomes)
    if result.errors:
        return result
    ran = any(outcome.state != "skipped" for outcome in outcomes)
    return replace(result, status="partial" if ran else "skipped", reason=reason, known=False)


def failed(result: Result, line: int, message: str, detail: str = "") -> Result:
    finding = Finding("error", "error", result.path, line, message, detail, fingerprint=message)
    return replace(result, status="failed", known=False, findings=(*result.findings, finding))


def without_mocked(result: Result, mocked: Sequence[str]) -> Result:
    """A package in `autodoc_mock_imports` is absent on purpose."""
    for package in sorted({name.partition(".")[0] for name in mocked}):
        lacking = [each for each in result.errors if package in _MISSING.findall(each.message)]
        if lacking:
            result = excused(result, lacking, f"needs the module {package}, {_MOCKED}")
    return result


def only_mocks(results: Sequence[Result]) -> bool:
    """Whether mocked packages left nothing to run. Reading a reference section is no run."""
    if not any(_MOCKED in (result.reason or "") for result in results):
        return False
    others = (result for result in results if _MOCKED not in (result.reason or ""))
    return all(outcome.state == "skipped" for result in others for outcome in result.outcomes)
