"""The part of a preview that lists the lost checks and the changed results."""

from __future__ import annotations

from docval.core.model import Outcome
from docval.report.changed import Difference, by_cause, describe
from docval.report.comparison import Comparison
from docval.report.html_marks import prose, text
from docval.report.markdown import LOST_ADVICE, Links, remarks


def render(comparison: Comparison) -> str:
    parts = []
    if comparison.lost:
        statements = (each for loss in comparison.losses for each in loss)
        items = (f"<li>{_place(each)}: {prose(each.reason or '')}</li>" for each in statements)
        parts.append(f"<h2>Lost checks</h2><p>{prose(LOST_ADVICE)}</p><ul>{''.join(items)}</ul>")
    if comparison.changed:
        parts += ["<h2>Changed results</h2>", *map(_entry, by_cause(comparison.differences))]
    body = "\n".join(parts)
    return body and f'<section id="changed-results" class="docval-report">{body}</section>'


def _entry(group: list[Difference]) -> str:
    first, *others = group
    parts = [f"<div><b>{text(first.example)}</b> at {_place(first.statement)}</div>"]
    if not first.only_draws:
        name, before, after = describe(first)
        parts.append(
            f'<pre class="docval-detail"><span class="docval-source">{text(first.statement.source)}'
            f'</span>\n<span class="docval-documented">- {text(f"{name}: {before}")}</span>\n'
            f'<span class="docval-got">+ {text(f"{name}: {after}")}</span></pre>'
        )
    parts.append(f"<div>{prose(remarks(first, '`{}`'.format))}</div>")
    if others:
        parts.append(f"<div>Likewise: {', '.join(_place(each.statement) for each in others)}</div>")
    return f'<div class="docval-entry">{"".join(parts)}</div>'


def _place(statement: Outcome) -> str:
    words = text(f"{statement.path}:{statement.line_in_file}")
    address = Links("./").page(statement.url)
    return f'<a href="{text(address)}">{words}</a>' if address else words
