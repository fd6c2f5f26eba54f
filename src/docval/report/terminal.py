"""Findings and the summary as plain text, which every front end shows."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

from docval.core.config import Settings
from docval.core.model import Finding, Report, Result
from docval.report import objects, undefined_names

_MOST_SOURCE_LINES = 8
_MOST_DETAIL_LINES = 40
_MOST_LINE_LENGTH = 400
_MOST_REASONS = 8
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that an example's output cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _clip(text: str, most: int) -> list[str]:
    lines = printable(text).strip("\n").split("\n") if text.strip() else []
    if len(lines) > most + 2:
        half = most // 2
        lines[half:-half] = [f"[{len(lines) - 2 * half:,} more lines]"]
    return [line[:_MOST_LINE_LENGTH] + " [cut]" * (len(line) > _MOST_LINE_LENGTH) for line in lines]


def describe(finding: Finding) -> str:
    """The message, then the statement, the diff and the hint, indented."""
    source = _clip(finding.source, _MOST_SOURCE_LINES)
    body = [f"{'...' if number else '>>>'} {line}" for number, line in enumerate(source)]
    body += _clip(finding.detail, _MOST_DETAIL_LINES)
    if finding.hint:
        body.append(f"hint: {printable(finding.hint)}")
    message = "\n".join(_clip(finding.message, _MOST_DETAIL_LINES))
    return f"{message}\n{textwrap.indent(chr(10).join(body), '    ')}".rstrip()


def described(result: Result) -> str:
    """All of a result's findings, each with its place."""
    parts = []
    for finding in result.findings:
        message, _, body = describe(finding).partition("\n")
        place = printable(f"{finding.path}:{finding.line}")
        parts.append(f"{place}: {finding.severity}: {message} [{finding.code}]\n{body}".rstrip())
    return "\n\n".join(parts)


def summary_lines(report: Report, settings: Settings) -> list[str]:
    if not report.examples:
        nothing = "No example falls to this shard." if report.shard else "No example found."
        return [*_blocks(report), *_objects(report), nothing]
    return [
        *map(printable, undefined_names.tally(report)),
        *_mended(report, settings),
        *_blocks(report),
        *_unavailable(report),
        *_gradients(report),
        *_objects(report),
        *_sections(report),
        *_claims(report, settings),
        _tally(report),
    ]


def unrun_lines(report: Report) -> list[str]:
    """Each block that did not run, for verbose output."""
    return [printable(f"not run {b.path}:{b.line} ({b.reason})") for b in report.unrun_blocks]


def unread_lines(report: Report) -> list[str]:
    """Each comment that looks like a claim and was not read, for verbose output."""
    comments = (comment for result in report.examples for comment in result.unread_comments)
    return [printable(f"unread  {c.path}:{c.line}: # {c.text} ({c.reason})") for c in comments]


def _blocks(report: Report) -> Iterable[str]:
    if found := report.blocks.found:
        run = report.blocks.run
        yield f"Blocks: {found:,} found, {run:,} ran" + f", {found - run:,} did not" * (run < found)
        yield from _reasons(report.blocks.not_run)


def _reasons(reasons: Mapping[str, int]) -> list[str]:
    ranked = Counter(reasons).most_common()
    if len(ranked) > _MOST_REASONS:
        rest = ranked[_MOST_REASONS - 1 :]
        ranked[_MOST_REASONS - 1 :] = [(f"for {len(rest)} other reasons", sum(n for _, n in rest))]
    return [f"  {number:>5,}  {printable(' '.join(text.split()))[:200]}" for text, number in ranked]


def _mended(report: Report, settings: Settings) -> Iterable[str]:
    if report.mended:
        yield f"Mended, and still in {settings.known_failures} (`docval baseline` drops them):"
        yield from (f"  {printable(name)}" for name in report.mended)


def _unavailable(report: Report) -> Iterable[str]:
    if lacks := report.environment.lacks:
        yield f"This system has no {lacks}: C code and child processes are not fully confined."
    for message, examples in report.unavailable.items():
        yield f"Not checked, in {count(examples, 'example')}: {printable(message)}"


def _gradients(report: Report) -> Iterable[str]:
    checks = [check for result in report.examples for check in result.gradients]
    if checks:
        verdicts = Counter(check.verdict for check in checks)
        yield "Gradients: " + ", ".join(f"{n:,} {verdict}" for verdict, n in verdicts.most_common())
        yield from _reasons(Counter(c.reason or "" for c in checks if c.verdict == "unchecked"))


def _objects(report: Report) -> Iterable[str]:
    if report.objects:
        yield f"Objects: {objects.tally(report.objects)}"


def _sections(report: Report) -> Iterable[str]:
    sections = [section for result in report.examples for section in result.sections]
    if sections:
        checked = Counter(section.kind for section in sections if not section.unchecked)
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(checked.items()))
        unchecked = Counter(f"{it.kind}: {it.unchecked}" for it in sections if it.unchecked)
        yield f"Sections: {kinds or 'none'} checked, {unchecked.total():,} not checked"
        yield from _reasons(unchecked)


def _claims(report: Report, settings: Settings) -> Iterable[str]:
    claims = report.claims
    percent = f"{int(claims.percent * 10) / 10:g}%"  # Rounded down: 100% means all.
    yield (
        f"Claims: {claims.documented:,} documented, {claims.by_value:,} checked by value, "
        f"{claims.by_structure:,} by structure, {claims.documented - claims.checked:,} not checked"
        + f" ({percent} checked)" * bool(claims.documented and not report.false_claims)
        + f"; {report.false_claims:,} false" * bool(report.false_claims)
    )
    yield from _reasons(claims.unchecked)
    if claims.unread:
        yield f"Comments: {claims.unread:,} unread (`docval check -v` lists these possible claims)"
    if report.falls_short(settings.fail_under):
        yield f"Too few claims were checked: {percent}, and fail-under is {settings.fail_under:g}%."
    # A skipped statement without a claim is missing from the figures above.
    ran = (result for result in report.examples if result.basis == "example")
    skips = Counter(r.reason or "" for r in ran if r.status in ("partial", "skipped"))
    told = claims.unchecked | report.blocks.not_run
    if skips := Counter({text: n for text, n in skips.items() if text not in told}):
        yield "Also skipped, in examples:"
        yield from _reasons(skips)


def _tally(report: Report) -> str:
    groups = []
    for words, results in objects.by_basis(report.examples):
        statuses = Counter("known to fail" if r.known else r.status for r in results)
        order = ("failed", "flaky", "known to fail", "passed", "partial", "skipped")
        parts = ", ".join(f"{statuses[status]:,} {status}" for status in order if statuses[status])
        groups.append(f"{words}: {parts}")
    cached = sum(result.cached for result in report.examples)
    shard = f"Shard {report.shard.index}/{report.shard.count}, " if report.shard else ""
    parts = "; ".join(groups) + f" ({cached:,} cached)" * bool(cached)
    return f"{shard}{parts} in {report.seconds:.1f} s"
