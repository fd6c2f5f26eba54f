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
    start = next(each.line for each in example.statements if each.cell == cell)
    is_about_state = statement.claim or finding.message.startswith("NameError")
    hints = [cell.hint if is_about_state and finding.severity == "error" else None, finding.hint]
    is_stored = statement.claim and statement.claim.is_stored
    return replace(
        finding,
        line=min(cell.line + finding.line - start, cell.end_line),
        cell=cell.number,
        message=f"cell {cell.number}: {finding.message}",
        source=cell.code if is_stored and finding.source else finding.source,
        hint=" ".join(filter(None, hints)) or None,
    )
