"""The text of the comment on a pull request."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import quote

from docval.preview import baselines, layout
from docval.preview.forges.base import Repository
from docval.preview.pages.changes import Change
from docval.preview.subject import Subject
from docval.report import markdown
from docval.report.comparison import Comparison
from docval.report.markdown import Links, Section, code, link

#: GitHub allows 65,536 characters, the least of the forges.
LIMIT = 64_000
REMOVED = (
    "The preview of the docs has been removed. A push to an open pull request makes a new one."
)

Hosting = Literal["hosted", "pending", "withheld", "elsewhere"]

_PAGES_UNFOLDED = 10
_PAGES_LISTED = 100


@dataclass(frozen=True, slots=True)
class Summary:
    """What the comment says about one commit of a pull request."""

    subject: Subject
    base: str | None = None
    #: None where no report was given.
    comparison: Comparison | None = None
    #: None where the merge base's pages are not known.
    changes: tuple[Change, ...] | None = None
    #: The pages that have a view of their changes.
    marked: Collection[str] = ()
    hosting: Hosting = "hosted"
    #: The address of the main site; of the preview itself, where it is hosted `elsewhere`.
    url: str | None = None
    repository: Repository | None = None

    @property
    def worth_a_comment(self) -> bool:
        found = self.comparison
        news = found and (found.blocking or found.excused or found.lost or found.changed)
        return bool(news) or self.changes != ()

    @property
    def preview_url(self) -> str | None:
        if self.hosting == "elsewhere":
            return self.url
        if self.url and self.subject.number and self.hosting != "withheld":
            return self.url + layout.area_of(self.subject.number)
        return None


def render(summary: Summary, skip_label: str) -> str:
    comparison, sha = summary.comparison, summary.subject.sha
    source = partial(summary.repository.line_url, sha) if summary.repository and sha else None
    links = Links(summary.preview_url, source)
    facts = [_preview(summary, links), _pages(summary, links)]
    sections = [_page_list(summary, links)]
    opening = ["### Preview of the docs"]
    if comparison:
        opening = [f"### {markdown.verdict(comparison)}"]
        before = comparison.base.claims if comparison.base else None
        facts.append(f"**Examples:** {markdown.counts(comparison.head)}")
        facts.append(f"**Coverage:** {markdown.coverage(comparison.head.claims, before)}")
        if blocks := markdown.blocks(comparison.head):
            facts.append(f"**Blocks:** {blocks}")
        groups = markdown.comparison_sections(comparison, links)
        own = [group for group in groups if not group.folded]
        sections = [*own, *sections, *(group for group in groups if group.folded)]
    opening += ["\n".join(f"- {fact}" for fact in facts), _advice(summary)]
    closing = (
        f"<sub>{_merge_base(summary)}docval edits this comment at each push. "
        f"The label {code(skip_label)} turns it off.</sub>"
    )
    return markdown.document(opening, sections, closing, LIMIT)


def render_broken(sha: str | None) -> str:
    """For a build that did not finish. Its report, if any, may be of an earlier build."""
    of = f" of {code(sha[:12])}" if sha else ""
    return (
        f"### The build of the docs broke.\n\nThe build{of} did not finish, so it was not "
        "published, and an earlier preview stays as it was. The error is in the build's log.\n"
    )


def _preview(summary: Summary, links: Links) -> str:
    at = f" at {code(summary.subject.sha[:12])}" if summary.subject.sha else ""
    if summary.hosting == "withheld":
        return f"**Preview{at}:** not hosted, since this project does not host the HTML of forks."
    if not links.site:
        return f"**Preview{at}:** in the folder {code(layout.area_of(summary.subject.number))}."
    pending = {
        "pending": " (not online yet when this was written)",
        "elsewhere": " (its host builds it, and may still show an earlier commit)",
    }.get(summary.hosting, "")
    return f"**Preview{at}:** {link('open the docs', links.page('index.html'))}{pending}"


def _pages(summary: Summary, links: Links) -> str:
    if summary.changes is None:
        return "**Pages:** not compared, since no build of the merge base is stored."
    if not summary.changes:
        return "**Pages:** none changed."
    kinds = [change.kind for change in summary.changes]
    words = {"changed": "changed", "added": "added", "removed": "removed"}
    words["thumbnail"] = "changed only in a thumbnail"
    counts = (f"{kinds.count(kind)} {words[kind]}" for kind in words if kind in kinds)
    listing = None if summary.hosting == "elsewhere" else links.page(layout.CHANGES)
    return f"**Pages:** {link(', '.join(counts), listing)}."


def _page_list(summary: Summary, links: Links) -> Section:
    def item(change: Change) -> str:
        main = None if summary.hosting == "elsewhere" else summary.url
        site = main if change.kind == "removed" else links.site
        page = link(code(change.page), site and site + quote(change.page))
        text = f"- {change.kind.title()}: {page}"
        if links.site and change.page in summary.marked:
            view = links.site + quote(layout.changes_page(change.page))
            text += f" ({link('show changes', view)})"
        return text

    changes = summary.changes or ()
    items = [item(change) for change in changes if change.kind != "thumbnail"]
    return Section("Changed pages", items, folded=len(items) > _PAGES_UNFOLDED, most=_PAGES_LISTED)


def _advice(summary: Summary) -> str:
    if not (summary.comparison and summary.comparison.mended_on_main):
        return ""
    mended, upstream = len(summary.comparison.mended_on_main), len(summary.comparison.upstream)
    text = (
        f"The main branch has since mended {mended} of "
        f"{markdown.plural(upstream, 'upstream failure')}. Rebase to get the mend"
    )
    if not (summary.repository and summary.subject.pull):
        return f"{text}."
    remote = f"{summary.repository.web}.git" if summary.subject.from_fork else "origin"
    command = shlex.join(["git", "pull", "--rebase", remote, summary.subject.pull.base_branch])
    return f"{text}:\n\n{markdown.fence(command, 'sh')}"


def _merge_base(summary: Summary) -> str:
    if summary.base is None or summary.base == baselines.NO_COMMIT:
        return ""
    return f"The merge base is {code(summary.base[:12])}. "
