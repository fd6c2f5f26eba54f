"""What a preview adds to a site: the banner, `noindex`, and the list of changed pages."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from urllib.parse import quote

from docval.preview import layout
from docval.preview.pages import markup
from docval.preview.pages.changes import Change
from docval.preview.site import Site
from docval.report import html_changes
from docval.report.comparison import Comparison
from docval.report.markdown import plural

_NOINDEX = '<meta name="robots" content="noindex, nofollow">'
# At the bottom, since themes fix their own bars at the top.
_STYLE = (
    "position:fixed;z-index:2147483647;inset:auto 0 0 0;padding:.4em 1em;text-align:center;"
    "font:14px/1.5 system-ui,sans-serif;background:#1f2937;color:#fff"
)
# Only the script can make room for a fixed banner.
_WITHOUT_SCRIPT = "<noscript><style>#docval-preview{position:static!important}</style></noscript>"
_REPORT_PAGES = ("docval-report.html", "docval-report/index.html")
#: The pages whose theme the list of changed pages can borrow, best first.
#: They lie in the same folder as the list, so their links hold.
_THEMED_PAGES = ("docval-report.html", "index.html")
#: A reader knows these. "Example" would mean a whole page.
_PLACES = {"page": "page", "gallery": "page", "notebook": "page", "docstring": "docstring"}
#: In the menu of a page, the entry for the page itself.
_LINK_TO_ITSELF = re.compile(r'(<a class="[^"]*\b(?:reference|nav-link)\b[^"]*" href=")#"')
_PLAIN_PAGE = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><title></title>'
    '<meta name="color-scheme" content="light dark"></head><body></body></html>'
)


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a preview says about its examples."""

    text: str
    failing: bool
    #: The site's report page.
    page: str | None
    #: How many examples compute something else or have lost checks, and the HTML that lists them.
    differing: int = 0
    listing: str = ""


def verdict(comparison: Comparison | None, site: Site) -> Verdict:
    page = next((name for name in _REPORT_PAGES if name in site), None)
    if comparison is None:
        return Verdict("Example report" if page else "", False, page)
    results = comparison.head.examples
    counts = Counter("known" if result.known else result.status for result in results)
    failed = [result for result in results if result.fails_run()]
    kinds = Counter(_PLACES[result.kind] for result in failed)
    errors = plural(sum(len(result.errors) or 1 for result in failed), "error")
    places = " and ".join(plural(count, kind) for kind, count in kinds.items())
    calm = "No example ran" if len(results) == counts["skipped"] else "No errors"
    parts = [f"{errors} in {places}" if failed else calm]
    parts += [plural(counts["known"], "known failure")] if counts["known"] else []
    parts += [f"{counts['flaky']} flaky"] if counts["flaky"] else []
    differing = len(comparison.changed + comparison.lost)
    return Verdict(", ".join(parts), bool(failed), page, differing, html_changes.render(comparison))


def add(source: str, page: str, number: int, commit: str | None) -> str:
    """The page with its banner. `commit` is the one at which the page's file last changed.

    The script replaces that with the preview's own commit. Were that written into every page,
    each push would upload them all.
    """
    root = "../" * page.count("/")
    built = f", page built at commit <span title='{commit}'>{commit[:12]}</span>" if commit else ""
    banner = (
        f'<div id="docval-preview" role="note" data-root="{root}" data-page="{escape(page)}" '
        f'style="{_STYLE}">Preview of pull request #{number}{built}</div>{_WITHOUT_SCRIPT}'
        f'<script defer src="{root}{layout.SCRIPT}"></script>'
    )
    head, body = _insertion_points(source)
    return source[:head] + _NOINDEX + source[head:body] + banner + source[body:]


def script(
    number: int,
    url: str | None,
    commit: str | None,
    changes: Sequence[Change] | None,
    marked: list[str],
    examples: Verdict,
) -> bytes:
    facts = {
        "number": number,
        "url": url,
        "commit": commit,
        "verdict": examples.text,
        "failing": examples.failing,
        "report": examples.page,
        "list": None if changes is None else layout.CHANGES,
        "count": sum(change.kind != "thumbnail" for change in changes or ()),
        "differing": examples.differing,
        "marked": [[page, layout.changes_page(page)] for page in marked],
    }
    template = (resources.files(__package__) / "preview.js").read_text("utf-8")
    return template.replace("FACTS", json.dumps(facts)).encode()


def changes_page(
    changes: Sequence[Change], marked: Container[str], examples: Verdict, site: Site
) -> str:
    """The list of changed pages, in the site's own theme."""

    def item(change: Change) -> str:
        # A removed page is still on the main site, one folder up.
        address = ("../" if change.kind == "removed" else "./") + quote(change.page)
        text = f'<a href="{address}">{escape(change.title or change.page)}</a>'
        text += f" <small>{escape(change.page)}</small>"
        if change.page in marked:
            text += (
                f' &middot; <a href="./{quote(layout.changes_page(change.page))}">Show changes</a>'
            )
        return f"<li>{text}</li>"

    headings = {"changed": "Changed", "added": "Added", "removed": "Removed"}
    groups = [
        f"<h2>{heading}</h2><ul>{items}</ul>"
        for kind, heading in (headings | {"thumbnail": "Changed only in a thumbnail"}).items()
        if (items := "\n".join(item(change) for change in changes if change.kind == kind))
    ]
    address = f"./{examples.page}{'#failures-and-skips' * examples.failing}"
    report = f'<p><a href="{address}">{examples.text}</a></p>' if examples.page else ""
    intro = "These pages differ from the merge base." if groups else "No page changed."
    content = "\n".join(
        [f"<h1>Changed pages</h1><p>{intro}</p>{report}", *groups, examples.listing]
    )
    themed = next((name for name in _THEMED_PAGES if name in site), None)
    source = markup.to_text(site[themed].read_bytes()) if themed else _PLAIN_PAGE
    source = _LINK_TO_ITSELF.sub(rf'\1{themed}"', source)
    return _with_content(source, f"<section>{content}</section>")


def _with_content(source: str, content: str) -> str:
    """The page with its title and its main content replaced."""
    main = markup.main_element(source)
    if not main.tag:
        return _with_content(_PLAIN_PAGE, content)
    source = f"{source[: main.inside]}{content}</{main.tag}>{source[main.end :]}"
    return re.sub(r"<title>[^<]*", "<title>Changed pages", source, count=1)


def _insertion_points(source: str) -> tuple[int, int]:
    """Where the head's content ends and the body's starts. A page may have neither tag."""
    opening, head = int(source.startswith("\ufeff")), None
    for match in markup.tags(source):
        tag = (match["tag"] or "").lower()
        if tag == "body" and not match["closing"]:
            return opening if head is None else head, match.end()
        if tag == "head" and match["closing"]:
            head = match.start()  # Not its start, where the charset must stay.
        elif match[0].lower().startswith("<!doctype") or (
            tag in ("html", "head") and not match["closing"]
        ):
            opening = match.end()
    return opening if head is None else head, len(source)
