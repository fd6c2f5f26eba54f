"""The mark under a code block: its verdict in one line, and what went wrong in place."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import PurePosixPath

from docval.core.model import Environment, Finding, GradientCheck, Outcome, Result
from docval.core.values import RESULT
from docval.report.changed import shape_of

#: Each tone has its own sign, so that none is told by colour alone.
SIGNS = {"verified": "✓", "ran": "•", "skipped": "○", "doubt": "△", "failed": "✗"}
GRADIENTS = {
    "right": "gradient checked",
    "surrogate": "surrogate gradient",
    "unchecked": "gradient not checked",
    "wrong": "wrong gradient",
}
_MOST_CHARACTERS = 6000
_MOST_ROWS = 12
_DERIVATIVES = re.compile(
    r"^(?P<caption>.*)\n +value +analytic +numeric\n"
    r"(?P<rows>(?:\S.*?(?: ++(?:[-+\d(]\S*+|nan|inf)){3}(?:\n|$))+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Evidence:
    """The part of one example's result that belongs to a block."""

    result: Result
    outcomes: tuple[Outcome, ...]
    findings: tuple[Finding, ...]
    gradients: tuple[GradientCheck, ...]
    #: Its errors lie in lines that no block shows, such as hidden setup code.
    elsewhere: bool = False


def text(value: str) -> str:
    """Escape users' text. A lone surrogate would stop the page from being saved."""
    return escape(value.encode(errors="backslashreplace").decode())


def prose(value: str) -> str:
    """Escape a message of ours, in which backticks mark code."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", text(value))


def verdict(tone: str, words: str) -> str:
    sign = f'<span class="docval-sign" aria-hidden="true">{SIGNS[tone]}</span>'
    return f'<span class="docval-verdict docval-{tone}">{sign}{text(words)}</span>'


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], kind: str) -> str:
    """The cells are HTML. Each names its column, for a layout that has no room for a header."""
    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    cell = '<td data-label="{}">{}</td>'.format
    body = "\n".join(f"<tr>{''.join(map(cell, headings, row))}</tr>" for row in rows)
    return (
        f'<div class="docval-table {kind}" tabindex="0"><table><thead><tr>{head}</tr></thead>\n'
        f"<tbody>{body}</tbody></table></div>\n"
    )


def describe_environment(environment: Environment) -> str:
    if environment.torch is None:
        return f"Python {environment.python}"
    device = "CPU" if environment.device == "cpu" else environment.device
    return f"torch {environment.torch.partition('+')[0]} on {device}"


def render(evidence: Sequence[Evidence], environment: Environment, report_url: str | None) -> str:
    tone, words = _summarise(evidence)
    where = text(describe_environment(environment))
    if report_url is None:
        setting = f'<span class="docval-environment">{where}</span>'
    else:
        link = f'href="{text(report_url)}" title="The report on all examples"'
        setting = f'<a class="docval-environment" {link}>{where}: see the report</a>'
    found = dict.fromkeys(finding for each in evidence for finding in each.findings)
    findings = sorted(found, key=lambda finding: (finding.path, finding.line))
    body = "".join(_finding(finding) for finding in findings if finding.severity == "error")
    if notes := [_finding(finding) for finding in findings if finding.severity == "note"]:
        label = f"{len(notes)} notes" if len(notes) > 1 else "1 note"
        opening = f'<details class="docval-notes"{" open" if tone == "doubt" else ""}>'
        body += f"{opening}<summary>{label}</summary>{''.join(notes)}</details>"
    body += _values(outcome for each in evidence for outcome in each.outcomes)
    return (
        f'<div class="docval-mark" data-docval="{tone}">'
        f'<div class="docval-line">{verdict(tone, words)} {setting}</div>{body}</div>\n'
    )


def _values(outcomes: Iterable[Outcome]) -> str:
    """The tensors and arrays that a block names, as they were at its end."""
    arrays = {
        value.name: value
        for outcome in outcomes
        for value in (outcome.computed.values if outcome.computed else ())
        if value.dtype and not value.name.startswith(RESULT) and "._" not in value.name
    }
    rows = [
        [text(cell) for cell in (name, shape_of(value), value.dtype, value.grad_fn or "None")]
        for name, value in arrays.items()
    ]
    if not rows:
        return ""
    label = text(", ".join([*arrays][:4]) + ", …" * (len(rows) > 4))
    more = f"<div>…and {len(rows) - _MOST_ROWS} more.</div>" if len(rows) > _MOST_ROWS else ""
    shown = table(("Name", "Shape", "dtype", "grad_fn"), rows[:_MOST_ROWS], "docval-arrays")
    return (
        f'<details class="docval-values"><summary>Values: {label}</summary>{shown}{more}</details>'
    )


def _summarise(evidence: Sequence[Evidence]) -> tuple[str, str]:
    failing = [
        each.result
        for each in evidence
        if any(finding.severity == "error" for finding in each.findings)
        or any(outcome.state == "failed" for outcome in each.outcomes)
    ]
    if failed := [result for result in failing if result.status == "failed"]:
        words = "Known failure" if all(each.known for each in failed) else "Failed"
        outside = all(each.elsewhere for each in evidence if each.result in failed)
        return "failed", f"{words} outside this block" if outside else words
    if any(result.status == "flaky" for result in failing):
        return "doubt", "Flaky: it passed in one run and failed in another"

    states = Counter(outcome.state for each in evidence for outcome in each.outcomes)
    reasons = "; ".join(dict.fromkeys(_reasons(evidence)))
    ways = " and ".join(f"by {way}" for way in ("value", "structure") if states[way])
    if not ways and not states["ran"]:
        return "skipped", f"Skipped: {reasons or 'it did not run'}"
    parts = [f"Verified {ways}" if ways else "Ran, with no output to check"]
    outcomes = (one for each in evidence for one in each.outcomes if one.state == "structure")
    parts += dict.fromkeys(one.reason for one in outcomes if one.reason)
    gradients = [check for each in evidence for check in each.gradients]
    parts += dict.fromkeys(map(_gradient, gradients))
    unavailable = [f.message for each in evidence for f in each.findings if f.code == "unavailable"]
    parts += dict.fromkeys(unavailable)
    parts += [f"partly skipped: {reasons}"] if reasons else []
    if not ways and parts[1:]:
        parts[0] = "Ran"
    verdicts = {check.verdict for check in gradients}
    tone = "skipped" if reasons else "verified" if ways or "right" in verdicts else "ran"
    # A wrong gradient that was made a note is no failure, but earns no tick.
    return "doubt" if "wrong" in verdicts or unavailable else tone, " · ".join(parts)


def _reasons(evidence: Sequence[Evidence]) -> Iterator[str]:
    for each in evidence:
        fallback = each.result.reason or "an earlier part of the example failed"
        if not each.outcomes:
            yield fallback
        yield from (one.reason or fallback for one in each.outcomes if one.state == "skipped")


def _gradient(check: GradientCheck) -> str:
    words = GRADIENTS[check.verdict]
    explained = check.verdict in ("right", "unchecked") and check.reason
    return f"{words} ({check.reason})" if explained else words


def short_path(path: str) -> str:
    """Keeps the folders of the build machine out of a published page."""
    if not path.startswith("/"):
        return path
    _, found, inside = path.rpartition("-packages/")
    return inside if found else PurePosixPath(path).name


def _finding(finding: Finding) -> str:
    place = f"{short_path(finding.path)}:{finding.line}"
    parts = [
        f'<div class="docval-message">{text(finding.message)}</div>',
        f'<div class="docval-place">{text(place)} [{text(finding.code)}]</div>',
    ]
    detail, derivatives = _split_derivatives(_cut(finding.detail))
    if finding.source or detail:
        source = f'<span class="docval-source">{text(_cut(finding.source))}</span>'
        lines = [source] if finding.source else []
        is_diff = finding.code in ("output", "error", "warning")
        lines += [_line(line, is_diff) for line in detail.splitlines()]
        parts.append('<pre class="docval-detail" tabindex="0">{}</pre>'.format("\n".join(lines)))
    parts.append(derivatives)
    if finding.hint:
        parts.append(f'<div class="docval-hint">Hint: {prose(finding.hint)}</div>')
    return f'<div class="docval-finding">{"".join(parts)}</div>'


def _split_derivatives(detail: str) -> tuple[str, str]:
    """Take the gradient check's table out of a detail. As HTML, its columns fit a phone."""
    if not (match := _DERIVATIVES.search(detail)):
        return detail, ""
    rows = [list(map(text, row.rsplit(maxsplit=3))) for row in match["rows"].splitlines()]
    numbers = table(("element", "value", "analytic", "numeric"), rows, "docval-derivatives")
    rest = detail[: match.start()] + detail[match.end() :]
    return rest.strip("\n"), f"<div>{text(match['caption'])}</div>{numbers}"


def _cut(value: str) -> str:
    value = value.rstrip("\n")
    return value if len(value) <= _MOST_CHARACTERS else f"{value[:_MOST_CHARACTERS]}\n[cut here]"


def _line(line: str, is_diff: bool) -> str:
    kind = {"-": "documented", "+": "got"}.get(line[:1]) if is_diff else None
    return f'<span class="docval-{kind}">{text(line)}</span>' if kind else text(line)
