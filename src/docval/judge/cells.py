"""Places a finding in the notebook cell that it is about."""

from __future__ import annotations

from dataclasses import replace

from docval.core.model import Example, Finding
from docval.judge.findings import statement_at


def in_its_cell(finding: Finding, example: Example) -> Finding:
    """Name the cell, and give the line that the file has. Other findings stay as they are."""
    statement = statement_at(example, finding)
    if not statement or not (cell := statement.cell):
        return finding
    claims = [s.claim for s in example.statements if s.cell == cell and s.source == finding.source]
    is_stored = finding.code in ("output", "error") and any(c and c.is_stored for c in claims)
    is_about_state = is_stored or finding.code == "output" or "NameError" in finding.message
    hints = [cell.hint if is_about_state and finding.severity == "error" else None, finding.hint]
    return replace(
        finding,
        line=cell.line_in_file(finding.line),
        cell=cell.number,
        message=f"cell {cell.number}: {finding.message}",
        source=cell.code if is_stored else finding.source,
        hint=" ".join(filter(None, hints)) or None,
    )
