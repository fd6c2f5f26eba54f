"""The body of the report page: coverage, failures and skips, and the slowest examples."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from docval.core.model import Claims, Report, Result
from docval.report.html_marks import describe_environment, short_path, text, verdict

TITLE = "Example report"
#: Each status, worst first, with its tone and its name.
_STATUSES = {
    "failed": ("failed", "Failed"),
    "known": ("failed", "Known failure"),
    "flaky": ("doubt", "Flaky"),
    "partial": ("skipped", "Partly skipped"),
    "skipped": ("skipped", "Skipped"),
    "passed": ("verified", "Passed"),
}
_SLOWEST = 10

# Without scripts the filters stay hidden and the list stays whole.
_FILTER_SCRIPT = """<script>
(() => {
  const form = document.querySelector(".docval-filters");
  const apply = () => {
    const words = form.elements.words.value.toLowerCase().split(/\\s+/);
    let shown = 0;
    for (const row of document.querySelectorAll(".docval-entry")) {
      const content = row.textContent.toLowerCase();
      const wanted = form.elements[row.dataset.status].checked;
      row.hidden = !(wanted && words.every((word) => content.includes(word)));
      shown += !row.hidden;
    }
    form.elements.count.value = `${shown} shown`;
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


def render(report: Report, places: Mapping[str, Place]) -> str:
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
        _section("failures-and-skips", "Failures and skips", _entries(results, places)),
        _section("coverage-by-page", "Coverage by page", _coverage("Page", pages)),
        _section("coverage-by-module", "Coverage by module", _coverage("Module", modules)),
        _section("slowest-examples", "Slowest examples", _slowest(results, places)),
    ]
    return f'<section class="docval-report"><h1>{TITLE}</h1>\n{"".join(sections)}</section>\n'


def _section(anchor: str, title: str, body: str) -> str:
    return f'<section id="{anchor}"><h2>{title}</h2>\n{body}</section>\n' if body else ""


def _status(result: Result) -> str:
    return "known" if result.known else result.status


def _link(
    words: str, result: Result, places: Mapping[str, Place], line: tuple[str, int] | None = None
) -> str:
    # Long dotted names and paths may break after a separator, to fit a phone.
    label = text(short_path(words)).replace(".", ".<wbr>").replace("/", "/<wbr>")
    if (place := places.get(result.id)) is None:
        return label
    anchor = place.anchors.get(line or (result.path, result.line))
    return f'<a href="{text(place.page_url)}{f"#{anchor}" if anchor else ""}">{label}</a>'


def _overview(report: Report) -> str:
    if not report.examples:
        return "<p>No example was found.</p>\n"
    counts = Counter(map(_status, report.examples))
    tallies = " ".join(
        verdict(tone, f"{counts[status]} {name.lower()}")
        for status, (tone, name) in _STATUSES.items()
        if counts[status]
    )
    claims = report.claims
    reasons = "".join(f"<li>{text(why)} ({count})</li>" for why, count in claims.unchecked.items())
    unavailable = "".join(
        f"<p>{verdict('doubt', f'Not checked: {message}')}</p>\n" for message in report.unavailable
    )
    return (
        f'<p class="docval-tallies">{tallies}</p>\n{unavailable}'
        f"<p>The examples ran with {text(describe_environment(report.environment))}. "
        f"Of the outputs, errors and warnings that they show ({claims.documented} in all):</p>\n"
        f"<ul><li>{claims.by_value} checked by value</li>"
        f"<li>{claims.by_structure} checked by structure (shape, dtype, <code>grad_fn</code>), "
        "as the values are random</li>"
        f"<li>{claims.documented - claims.checked} not checked"
        f"{f'<ul>{reasons}</ul>' if reasons else ''}</li></ul>\n"
    )


def _entries(results: Sequence[Result], places: Mapping[str, Place]) -> str:
    listed = [(_status(result), result) for result in results if result.status != "passed"]
    # A failure elsewhere in an example must not hide what it skips.
    listed += [("partial", result) for _, result in listed if result.errors and _skips(result)]
    if not listed:
        return "<p>Nothing failed, and nothing was skipped.</p>\n" if results else ""
    listed.sort(key=lambda entry: list(_STATUSES).index(entry[0]))
    boxes = "".join(
        f'<label><input type="checkbox" name="{status}" checked> '
        f"{_STATUSES[status][1]} ({count})</label>"
        for status, count in Counter(status for status, _ in listed).items()
    )
    search = '<input type="search" name="words" placeholder="Filter" aria-label="Filter by text">'
    return (
        f'<form class="docval-filters" hidden>{search}{boxes}'
        '<output name="count"></output></form>\n'
        + "".join(_entry(status, result, places) for status, result in listed)
        + _FILTER_SCRIPT
    )


def _skips(result: Result) -> list[tuple[str, int, str]]:
    """The first place and the reason of each kind of skip."""
    skips: dict[str, tuple[str, int, str]] = {}
    for outcome in result.outcomes:
        if outcome.state == "skipped" and outcome.reason:
            skips.setdefault(outcome.reason, (outcome.path, outcome.line, outcome.reason))
    return list(skips.values())


def _entry(status: str, result: Result, places: Mapping[str, Place]) -> str:
    errors = [(error.path, error.line, error.message) for error in result.errors]
    causes = _skips(result) if status in ("partial", "skipped") else errors
    lines = [
        f"{_link(f'{path}:{line}', result, places, (path, line))} {text(words)}"
        for path, line, words in causes
    ] or [text(result.reason or "")]
    name = _link(result.id, result, places, causes[0][:2] if causes else None)
    why = "".join(f'<div class="docval-why">{line}</div>' for line in lines)
    return (
        f'<div class="docval-entry" data-status="{status}">'
        f"<div>{verdict(*_STATUSES[status])} {name}</div>{why}</div>\n"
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
    headings = (heading, "Checked", "By value", "By structure", "Not checked", "Failed")
    return _table(headings, rows) if rows else ""


def _slowest(results: Sequence[Result], places: Mapping[str, Place]) -> str:
    timed = sorted((each for each in results if each.seconds), key=lambda each: -each.seconds)
    rows = [
        (_link(each.id, each, places), f"{each.seconds:.2f}", "earlier" if each.cached else "now")
        for each in timed[:_SLOWEST]
    ]
    table = _table(("Example", "Seconds", "Ran"), rows)
    return f'<div class="docval-volatile">{table}</div>\n' if rows else ""


def _table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return (
        f'<div class="docval-table" tabindex="0"><table><thead><tr>{head}</tr></thead>\n'
        f"<tbody>{body}</tbody></table></div>\n"
    )
