"""Markdown for comments and step summaries.

Text from a report appears only in code spans and fences, where no forge sees a mention, a
reference, HTML or a quick action.
"""

from __future__ import annotations

import re
import shlex
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from urllib.parse import quote

from docval.core.model import Claims, Finding, Outcome, Report, Result
from docval.report import objects
from docval.report.changed import Difference, by_cause, describe
from docval.report.comparison import Comparison, added_errors

_EXCERPT_LINES = 24
_LINE_LENGTH = 300
_FINDINGS_SHOWN = 5
_MOST_REASONS = 5
_MOST_CAUSES = 20
LOST_ADVICE = (
    "These statements ran at the merge base, and are now skipped. Mend them, or switch them off "
    "with `# docval: +SKIP`."
)

# Controls, line separators, direction overrides and halves of surrogate pairs.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


@dataclass(frozen=True, slots=True)
class Links:
    #: The address of the built site, ending in a slash.
    site: str | None = None
    #: The address of a line of the repository, from its path and number.
    source: Callable[[str, int], str] | None = None

    def page(self, relative: str | None) -> str | None:
        path, mark, anchor = (relative or "").partition("#")
        if not self.site or not _stays_inside(path):
            return None
        return self.site + quote(printable(path)) + mark + quote(printable(anchor))

    def line(self, path: str, line: int) -> str | None:
        located = _stays_inside(path) and not path.startswith("docstring of ")
        return self.source(printable(path), line) if self.source and located else None


@dataclass(frozen=True, slots=True)
class Section:
    """A list whose last items may be dropped to meet a size limit."""

    title: str
    items: Sequence[str]
    intro: str = ""
    folded: bool = False
    #: How many items are worth showing, however much room there is.
    most: int = 1000

    def render(self, room: int) -> str:
        """With as many items as fit in `room` bytes."""
        sizes = accumulate(len(item.encode()) for item in self.items[: self.most])
        shown = self.items[: sum(size <= room for size in sizes)]
        left_out = len(self.items) - len(shown)
        gap = "\n" if self.items[0].startswith("- ") else "\n\n"
        parts = [self.intro, gap.join(shown), f"…and {left_out} more." if left_out else ""]
        body = "\n\n".join(filter(None, parts))
        if self.folded:
            return f"<details><summary>{self.title}</summary>\n\n{body}\n\n</details>"
        return f"#### {self.title}\n\n{body}"


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def code(text: str) -> str:
    """A code span on one line."""
    text = _cut(" ".join(text.split())) or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def fence(text: str, language: str = "text") -> str:
    # GitLab has ended a fence at any three backticks when it looks for quick actions.
    text = re.sub(r"(?m)^(?=/|```)", " ", printable(text.replace("\r\n", "\n")))
    ticks = "`" * max(3, _longest_ticks(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def link(label: str, url: str | None) -> str:
    return f"[{label}]({quote(url, safe='%/:?#&=@+,;~')})" if url else label


def document(opening: Sequence[str], sections: Sequence[Section], closing: str, limit: int) -> str:
    """At most `limit` bytes. Items are dropped whole, from the longest sections first."""
    sections = [section for section in sections if section.items]

    def render(room: int) -> str:
        bodies = (section.render(room) for section in sections)
        return "\n\n".join(filter(None, [*opening, *bodies, closing])) + "\n"

    fitting = bisect_right(range(limit), limit, key=lambda room: len(render(room).encode()))
    return render(max(fitting - 1, 0))


def verdict(comparison: Comparison) -> str:
    """The first sentence of a comment, in plain text."""
    total = len(comparison.head.examples)
    if comparison.new:
        return f"This pull request breaks {len(comparison.new)} of {plural(total, 'example')}."
    if comparison.unclassified:
        failed = f"{len(comparison.unclassified)} of {plural(total, 'example')} failed"
        return f"{failed}, and the merge base has no report to compare with."
    if comparison.lost:
        share = f"{len(comparison.lost)} of {plural(total, 'example')}"
        return f"This pull request loses checks in {share}."
    if comparison.excused:
        return "None of the failures comes from this pull request."
    if any(result.known for result in comparison.head.examples):
        return "Nothing failed but the known failures."
    ran = any(result.status != "skipped" for result in comparison.head.examples)
    if count := sum(not each.only_draws for each in comparison.differences):
        return f"No example failed, but {count} compute{'s' * (count == 1)} something else."
    return "No example failed." if ran else "No example ran."


def counts(report: Report) -> str:
    groups = [_counted(*group) for group in objects.by_basis(report.examples)]
    unavailable = [
        f"Not checked, in {plural(examples, 'example')}: {code(message)}."
        for message, examples in Counter(report.unavailable).most_common(_MOST_REASONS)
    ]
    public = [f"Objects: {objects.tally(report.objects)}."] * bool(report.objects)
    return " ".join([*(groups or ["0 of 0 examples passed."]), *unavailable, *public])


def _counted(total: str, results: Sequence[Result]) -> str:
    states = ["known" if result.known else result.status for result in results]
    words = {"partial": "passed in part", "known": "failed as known"}
    others = [
        f"{states.count(state)} {words.get(state, state)}"
        for state in ("partial", "skipped", "failed", "flaky", "known")
        if state in states
    ]
    return ", ".join([f"{states.count('passed')} of {total} passed", *others]) + "."


def coverage(claims: Claims, before: Claims | None = None) -> str:
    if not claims.documented:
        return "No output is documented."
    text = f"{claims.checked} of {claims.documented} documented outputs checked"
    text += f" ({claims.percent:.1f}%)"
    if before is None or not before.documented:
        return f"{text}."
    if (before.checked, before.documented) == (claims.checked, claims.documented):
        return f"{text}, as at the merge base."
    change = f"{claims.percent - before.percent:+.1f} points"
    return f"{text}, {change} from {before.checked} of {before.documented} at the merge base."


def blocks(report: Report) -> str:
    """How many Python blocks ran, and why the others did not. Empty for a report of none."""
    found, run = report.blocks.found, report.blocks.run
    if not found:
        return ""
    reasons = Counter(report.blocks.not_run).most_common(_MOST_REASONS)
    parts = [f"{number} {code(reason)}" for reason, number in reasons]
    if rest := found - run - sum(number for _, number in reasons):
        parts.append(f"{rest} for other reasons")
    return (
        f"{run} of {plural(found, 'Python block')} ran."
        + f" Not run: {'; '.join(parts)}." * bool(parts)
    )


def comparison_sections(comparison: Comparison, links: Links) -> list[Section]:
    failures = len(comparison.blocking + comparison.excused)

    def title(name: str, results: Sequence[Result]) -> str:
        return f"{name}: {len(results)} of {plural(failures, 'failure')}"

    def in_full(results: Sequence[Result]) -> list[str]:
        return [failure(r, added_errors(r, comparison.base), links) for r in results]

    def in_brief(result: Result) -> str:
        mended = " **Mended on the main branch.**" if result.id in comparison.mended_on_main else ""
        return brief(result, links) + mended

    return [
        Section(title("New in this pull request", comparison.new), in_full(comparison.new)),
        Section(title("Unclassified", comparison.unclassified), in_full(comparison.unclassified)),
        Section(
            f"Lost checks: {plural(len(comparison.lost), 'example')}",
            [_loss(r, s, links) for r, s in zip(comparison.lost, comparison.losses, strict=True)],
            LOST_ADVICE,
        ),
        Section(
            f"Changed results: {plural(len(comparison.changed), 'example')}",
            [_change(group, links) for group in by_cause(comparison.differences)],
            most=_MOST_CAUSES,
        ),
        Section(
            title("Broken upstream", comparison.upstream),
            [in_brief(result) for result in comparison.upstream],
            "These fail in the same way at the merge base.",
            folded=True,
        ),
        Section(
            title("Flaky", comparison.flaky),
            [in_brief(result) for result in comparison.flaky],
            "These were seen both to pass and to fail with no change to the source.",
            folded=True,
        ),
        Section(
            f"Fixed: {plural(len(comparison.fixed), 'example')}",
            [f"- {code(result.id)}" for result in comparison.fixed],
            folded=True,
        ),
    ]


def _loss(result: Result, statements: Sequence[Outcome], links: Links) -> str:
    first, more = statements[0], len(statements) - 1
    text = f"- {code(result.id)} at {_statement(first, links)}: {code(first.reason or 'skipped')}"
    return text + f", and {plural(more, 'more statement')}" * bool(more)


def _change(group: Sequence[Difference], links: Links) -> str:
    """One entry for the examples that share a cause."""
    first = group[0]
    block = links.page(first.statement.url)
    shown = f" ({link('see the block', block)})" if block else ""
    parts = [f"**{code(first.example)}** at {_statement(first.statement, links)}{shown}"]
    if not first.only_draws:
        name, before, after = describe(first)
        lines = [f">>> {first.statement.source}", f"- {name}: {before}", f"+ {name}: {after}"]
        parts.append(fence("\n".join(_cut(" ".join(line.split())) for line in lines), "diff"))
    parts.append(remarks(first, code))
    others = [_statement(each.statement, links) for each in group[1 : _FINDINGS_SHOWN + 1]]
    if others:
        others += ["…"] * (len(group) - 1 > len(others))
        parts[-1] += f" Likewise {plural(len(group) - 1, 'more example')}: {', '.join(others)}."
    return "\n\n".join(filter(None, map(str.strip, parts)))


def remarks(difference: Difference, quoted: Callable[[str], str]) -> str:
    """What is known of a difference's cause and reach. `quoted` marks up a function's name."""
    if difference.only_draws:
        return "Only the order of its random draws changed."
    sentences = ["The statement was edited."] * difference.edited
    if later := difference.later:
        sentences.append(f"{plural(later, 'later statement')} differ{'s' * (later == 1)} too.")
    if names := [quoted(each.rpartition(":")[2]) for each in difference.functions[:3]]:
        sentences.append(f"The example calls the edited {' and '.join(names)}.")
    return " ".join(sentences)


def _statement(outcome: Outcome, links: Links) -> str:
    path, line = outcome.path, outcome.line_in_file
    return link(code(f"{path}:{line}"), links.line(path, line))


def failure(result: Result, errors: Sequence[Finding], links: Links) -> str:
    parts = [f"**{code(result.id)}**"]
    for finding in errors[:_FINDINGS_SHOWN]:
        block = links.page(finding.url)
        shown = f" ({link('see the block', block)})" if block else ""
        parts.append(f"{_place(finding, links)}: {code(finding.message)}{shown}")
        if text := excerpt(finding):
            parts.append(fence(text, "diff" if finding.code == "output" else "text"))
        # The commands below already offer `docval fix`.
        hint = None if "`docval fix`" in (finding.hint or "") else finding.hint
        advice = (("Cause", finding.cause), ("Hint", hint))
        parts.append("\n".join(f"- {name}: {code(text)}" for name, text in advice if text))
    if len(errors) > _FINDINGS_SHOWN:
        parts.append(f"…and {len(errors) - _FINDINGS_SHOWN} more in this example.")
    parts.append(fence("\n".join(commands(result, errors)), "sh"))
    return "\n\n".join(filter(None, parts))


def brief(result: Result, links: Links) -> str:
    if not result.errors:
        return f"- {code(result.id)}"
    first = result.errors[0]
    return f"- {code(result.id)} at {_place(first, links)}: {code(first.message)}"


def excerpt(finding: Finding) -> str:
    """The statement and the detail, without the middle of a long one."""
    source = finding.source.splitlines()
    lines = [f"{'...' if index else '>>>'} {line}" for index, line in enumerate(source)]
    lines = _without_middle(lines, _EXCERPT_LINES // 3)
    lines += _without_middle(finding.detail.splitlines(), _EXCERPT_LINES - len(lines))
    return "\n".join(_cut(line) for line in lines)


def commands(result: Result, errors: Sequence[Finding]) -> list[str]:
    """The shell commands that reproduce a failure and, for a stale output, mend it."""

    def word(text: str) -> str:
        return shlex.quote(_cut(" ".join(text.splitlines())))

    path = f"./{result.path}" if result.path.startswith("-") else result.path
    in_project = _stays_inside(path) and not path.startswith("docstring of ")
    if result.kind == "docstring" and not in_project:
        return [f"docval check -m {word(result.id.partition('.')[0])} --only {word(result.id)}"]
    lines = [f"docval check {word(path)} --only {word(result.id)}"]
    if any(finding.code == "output" for finding in errors):
        lines.append(f"docval fix {word(path)}  # if the new output is right")
    return lines


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _place(finding: Finding, links: Links) -> str:
    return link(code(f"{finding.path}:{finding.line}"), links.line(finding.path, finding.line))


def _stays_inside(path: str) -> bool:
    inside = not path.startswith("/") and ".." not in path.split("/")
    return inside and 0 < len(path) <= _LINE_LENGTH


def _without_middle(lines: list[str], room: int) -> list[str]:
    if len(lines) <= room:
        return lines
    kept = (room - 1) // 2
    return [*lines[:kept], f"[{len(lines) - 2 * kept} lines left out]", *lines[-kept:]]


def _cut(line: str) -> str:
    """The limit is in bytes, so that one failure always fits in a comment."""
    data = printable(line[: _LINE_LENGTH + 1]).encode()
    cut = data[: _LINE_LENGTH - 3].decode(errors="ignore") + "…"
    return data.decode() if len(data) <= _LINE_LENGTH else cut


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
