"""The body of the report page: totals, failures, skips and notes, coverage, and slow examples."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from docval.core.model import Claims, Finding, Report, Result
from docval.report import objects
from docval.report.html_marks import (
    GRADIENTS,
    describe_environment,
    prose,
    short_path,
    table,
    text,
    verdict,
)
from docval.report.markdown import plural

TITLE = "Example report"
#: Each example has one of these statuses. Worst first: its tone, its label, and what a total says.
_STATUSES = {
    "failed": ("failed", "Failed", "failed"),
    "known": ("failed", "Known failure", "failed as known"),
    "flaky": ("doubt", "Flaky", "flaky"),
    "partial": ("skipped", "Partly skipped", "partly skipped"),
    "skipped": ("skipped", "Skipped", "skipped"),
    "noted": ("ran", "Passed with notes", "passed with notes"),
    "ran": ("ran", "", "ran with no output to check"),
    "passed": ("verified", "", "passed"),
}
_LABELS = {"error": '<span class="docval-failed">Error:</span>', "note": "Note:"}
_SLOWEST = 10

# Without scripts the filters stay hidden and the list stays whole.
_FILTER_SCRIPT = """<script>
(() => {
  const form = document.querySelector(".docval-filters");
  const rows = [...document.querySelectorAll(".docval-entry")];
  const apply = () => {
    const words = form.elements.words.value.toLowerCase().split(/\\s+/);
    for (const row of rows) {
      const content = row.textContent.toLowerCase();
      const wanted = form.elements[row.dataset.status].checked;
      row.hidden = !(wanted && words.every((word) => content.includes(word)));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    form.elements.count.value = `${shown} example${shown === 1 ? "" : "s"} shown`;
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  window.addEventListener("pageshow", apply);
  form.hidden = false;
})();
</script>"""


@dataclass(frozen=True)
class Place:
    """Where the site shows an example."""

    page: str
    page_url: str
    #: For a docstring.
    module: str | None = None
    #: The block of each line that the report points to, by path and line.
    anchors: Mapping[tuple[str, int], str] = field(default_factory=dict)


def render(
    report: Report, places: Mapping[str, Place], blocks: Mapping[tuple[str, int], str] | None = None
) -> str:
    """`blocks` has the address of each block that did not run, by its path and line."""
    results = sorted(report.examples, key=lambda result: result.id)
    by_module: dict[str, list[Result]] = defaultdict(list)
    by_page: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if place := places.get(result.id):
            by_page[place.page_url, place.page].append(result)
        if result.kind == "docstring":
            by_module[place.module if place and place.module else result.path].append(result)
    modules = [(_link(name, group[0], places), group) for name, group in sorted(by_module.items())]
    pages = [
        (f'<a href="{text(url)}">{text(title)}</a>', group)
        for (url, title), group in sorted(by_page.items())
    ]
    sections = [
        _overview(report),
        _section("failures-and-skips", "Failures, skips and notes", _entries(results, places)),
        _section("blocks-not-run", "Blocks that did not run", _unrun_blocks(report, blocks or {})),
        _section("what-to-write-next", "What to write next", _unchecked_objects(report)),
        _section("coverage-by-page", "Coverage by page", _coverage("Page", pages)),
        _section("coverage-by-module", "Coverage by module", _coverage("Module", modules)),
        _section("slowest-examples", "Slowest examples", _slowest(results, places)),
    ]
    return f'<section class="docval-report"><h1>{TITLE}</h1>\n{"".join(sections)}</section>\n'


def _section(anchor: str, title: str, body: str) -> str:
    return f'<section id="{anchor}"><h2>{title}</h2>\n{body}</section>\n' if body else ""


def _list(items: Iterable[str]) -> str:
    body = "".join(f"<li>{item}</li>" for item in items)
    return f"<ul>{body}</ul>" if body else ""


def _findings(result: Result) -> list[Finding]:
    """Those of this example alone. The overview names the checks that are unavailable."""
    return [finding for finding in result.findings if finding.code != "unavailable"]


def _status(result: Result) -> str:
    if result.status != "passed":
        return "known" if result.known else result.status
    if _findings(result):
        return "noted"
    checked = result.claims.checked or any(each.verdict == "right" for each in result.gradients)
    return "passed" if checked else "ran"


def _breakable(name: str) -> str:
    """Lets a long dotted name or path break after a separator, to fit a phone."""
    return text(short_path(name)).replace(".", ".<wbr>").replace("/", "/<wbr>")


def _link(
    words: str, result: Result, places: Mapping[str, Place], line: tuple[str, int] | None = None
) -> str:
    if (place := places.get(result.id)) is None:
        return _breakable(words)
    anchor = place.anchors.get(line or (result.path, result.line))
    url = text(place.page_url) + (f"#{anchor}" if anchor else "")
    return f'<a href="{url}">{_breakable(words)}</a>'


def _overview(report: Report) -> str:
    if not report.examples:
        return "<p>No example was found.</p>\n"
    counts = Counter(_status(result) for result in report.examples if result.basis == "example")
    totals = " ".join(
        verdict(tone, f"{plural(counts[status], 'example')} {words}")
        for status, (tone, _, words) in _STATUSES.items()
        if counts[status]
    )
    facts = [
        verdict("doubt", f"Not checked: {message} ({plural(count, 'example')})")
        for message, count in report.unavailable.items()
    ]
    for words, results in objects.by_basis(report.examples):
        if results[0].basis != "example":
            failed = sum(result.status == "failed" for result in results)
            facts.append(verdict("failed", f"{words}: {failed} failed") if failed else f"{words}.")
    if report.objects:
        facts.append(f"Classes and functions: {objects.tally(report.objects)}.")
    facts.append(_claims(report.claims))
    if report.claims.unread:
        facts.append(f"Unread: {plural(report.claims.unread, 'comment')} that may be claims.")
    if report.blocks.found:
        facts.append(f"{report.blocks.run} of {plural(report.blocks.found, 'Python block')} ran.")
    checks = Counter(check.verdict for result in report.examples for check in result.gradients)
    if checks:
        verdicts = (f"{GRADIENTS[name]}: {plural(n, 'function')}" for name, n in checks.items())
        facts.append(f"Custom autograd functions:{_list(verdicts)}")
    environment = text(describe_environment(report.environment))
    return (
        f'<p class="docval-tallies">{totals}</p>\n'
        f"<p>The examples ran with {environment}.</p>\n{_list(facts)}\n"
    )


def _claims(claims: Claims) -> str:
    reasons = (f"{plural(n, 'claim')}: {prose(why)}" for why, n in claims.unchecked.items())
    parts = [
        f"{plural(claims.by_value, 'claim')} checked by value",
        f"{plural(claims.by_structure, 'claim')} checked by structure "
        "(shape, dtype, <code>grad_fn</code>), since the values are random or not given",
        f"{plural(claims.documented - claims.checked, 'claim')} not checked{_list(reasons)}",
    ]
    return (
        f"The docs make {plural(claims.documented, 'claim')}. A claim is an output, error or "
        f"warning that an example shows.{_list(parts)}"
    )


def _entries(results: Sequence[Result], places: Mapping[str, Place]) -> str:
    groups = {
        status: group
        for status, (_, label, _) in _STATUSES.items()
        if label and (group := [result for result in results if _status(result) == status])
    }
    if not groups:
        return "<p>Nothing failed, and nothing was skipped.</p>\n" if results else ""
    boxes = "".join(
        f'<label><input type="checkbox" name="{status}" checked> '
        f"{_STATUSES[status][1]} ({len(group)})</label>"
        for status, group in groups.items()
    )
    search = '<input type="search" name="words" placeholder="Filter" aria-label="Filter by text">'
    return (
        f'<form class="docval-filters" hidden>{search}{boxes}'
        '<output name="count"></output></form>\n'
        + "".join(_entry(result, places) for group in groups.values() for result in group)
        + _FILTER_SCRIPT
    )


def _entry(result: Result, places: Mapping[str, Place]) -> str:
    """An example with its errors, then its notes, then the first skip of each kind."""
    causes = [
        (f.path, f.line, f"{_LABELS[f.severity]} {text(f.message)} [{text(f.code)}]")
        for f in sorted(_findings(result), key=lambda f: (f.severity, f.path, f.line))
    ]
    skips = {each.reason: each for each in reversed(result.outcomes) if each.state == "skipped"}
    causes += sorted((o.path, o.line, f"Skipped: {prose(why)}") for why, o in skips.items() if why)
    lines = [
        f"{_link(f'{path}:{line}', result, places, (path, line))} {words}"
        for path, line, words in causes
    ] or [prose(result.reason or "")]
    name = _link(result.id, result, places, causes[0][:2] if causes else None)
    if place := places.get(result.id):
        name += f' <span class="docval-place">in {text(place.page)}</span>'
    status = _status(result)
    why = "\n".join(f'<div class="docval-why">{line}</div>' for line in lines)
    return (
        f'<div class="docval-entry" data-status="{status}">'
        f"<div>{verdict(*_STATUSES[status][:2])} {name}</div>\n{why}</div>\n"
    )


def _unrun_blocks(report: Report, addresses: Mapping[tuple[str, int], str]) -> str:
    by_reason = defaultdict(list)
    for block in report.unrun_blocks:
        words, url = (
            _breakable(f"{block.path}:{block.line}"),
            addresses.get((block.path, block.line)),
        )
        by_reason[block.reason].append(f'<a href="{text(url)}">{words}</a>' if url else words)
    return "".join(
        f'<details class="docval-blocks"><summary>{plural(len(blocks), "block")}: {prose(reason)}'
        f"</summary>{_list(blocks)}</details>\n"
        for reason, blocks in sorted(by_reason.items(), key=lambda item: -len(item[1]))
    )


def _unchecked_objects(report: Report) -> str:
    by_module = defaultdict(list)
    for it in report.objects:
        lacks = ["never called"] * (not it.called) + ["no checked claim"] * (not it.checked)
        if lacks:
            by_module[it.module].append(f"<code>{text(it.name)}</code>: {', '.join(lacks)}")
    return "".join(
        f'<details class="docval-blocks"><summary>{_breakable(module)}: '
        f"{plural(len(items), 'object')}</summary>{_list(items)}</details>\n"
        for module, items in sorted(by_module.items())
    )


def _coverage(heading: str, groups: Sequence[tuple[str, Sequence[Result]]]) -> str:
    rows = []
    for label, results in groups:
        claims = Claims.total(result.claims for result in results)
        # Rounded down: 100% means all.
        share = f"{int(claims.percent)}%" if claims.documented else "n/a"
        unchecked = claims.documented - claims.checked
        failed = sum(result.status == "failed" for result in results)
        rows.append((label, share, claims.by_value, claims.by_structure, unchecked, failed))
    headings = ("Claims checked", "By value", "By structure", "Not checked", "Failed examples")
    return table((heading, *headings), rows, "docval-coverage") if rows else ""


def _slowest(results: Sequence[Result], places: Mapping[str, Place]) -> str:
    timed = sorted((each for each in results if each.seconds), key=lambda each: -each.seconds)
    rows = [
        (_link(each.id, each, places), f"{each.seconds:.2f}", "earlier" if each.cached else "now")
        for each in timed[:_SLOWEST]
    ]
    return table(("Example", "Seconds", "Ran"), rows, "docval-volatile") if rows else ""
