"""The whole of `docval preview publish` for a pull request: compare, publish, comment."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from urllib.parse import quote

from docval.core.model import Report
from docval.preview import baselines, comment, hosting, layout, publishing, subject
from docval.preview.ci import Job
from docval.preview.comment import Summary
from docval.preview.errors import ServiceError
from docval.preview.forges.base import Forge
from docval.preview.hosts.base import FileCounts, Host
from docval.preview.hosts.web import Website
from docval.preview.options import Options
from docval.preview.pages import changes
from docval.preview.pages.highlight import highlight
from docval.preview.site import Site
from docval.preview.sticky import StickyComment
from docval.preview.subject import Subject
from docval.report.comparison import compare

#: Each view is a second copy of its page, and a new theme can change every page of a site.
_PAGES_MARKED = 200
_POLL_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Review:
    subject: Subject
    host: Host
    job: Job
    forge: Forge | None
    options: Options

    def prepare(
        self, site: Site, report: Report | None, base: str | None
    ) -> tuple[publishing.Preview, Summary]:
        """Compare with the merge base. This writes nothing."""
        number = self.subject.number
        assert number
        base = base or subject.merge_base(self.subject, self.job, self.forge, self.host)
        baseline = baselines.load(self.host, base) if base else None
        elsewhere = self.options.hosted_at
        hosted = not elsewhere and (self.options.forks or not self.subject.from_fork)
        changed, marked = None, {}
        figures: dict[str, bytes] = {}
        if baseline:
            pages = changes.Pages(site)
            changed = changes.between(baseline.pages, pages.index(), self.options.ignore)
            edited = [change.page for change in changed if hosted and change.kind == "changed"]
            for name in edited[:_PAGES_MARKED]:
                if view := self._marked(pages, name, baseline.pages[name], figures):
                    marked[name] = view
        comparison = None
        if report:
            at_base = baseline.report if baseline else None
            comparison = compare(report, at_base, baselines.newest_report(self.host))
        repository = self.job.repository
        pull_url = repository.pull_url(number) if repository else None
        preview = publishing.Preview(
            number, site, self.subject.commit, pull_url, changed, marked, comparison, figures
        )
        state: comment.Hosting = "hosted" if hosted else "withheld"
        url = hosting.address(self.host, self.job, self.forge, self.options)
        if elsewhere:
            state, url = "elsewhere", elsewhere.replace("{pr}", str(number))
        return preview, Summary(
            self.subject, base, comparison, changed, marked, state, url, repository
        )

    def _marked(
        self, pages: changes.Pages, name: str, old: changes.Page, figures: dict[str, bytes]
    ) -> str | None:
        """A page with its changes marked. The old figures that it shows are added to `figures`."""
        if (before := baselines.text(self.host, old)) is None:
            return None
        page, addresses = pages.content(name), {}
        for key, figure in old.figures.items():
            if key not in page.images and (data := baselines.figure(self.host, figure)):
                path = f"{layout.STATE}before/{figure.digest}{PurePosixPath(figure.file).suffix}"
                figures[path] = data
                addresses[key] = "../" * name.count("/") + quote(path)
        return highlight(pages.source(name), page, before, old.code, addresses)

    def publish(self, preview: publishing.Preview, allow_deletions: bool) -> FileCounts:
        refresh = self._refresh if self.forge and self.subject.sha else None
        return publishing.publish_preview(self.host, preview, refresh, allow_deletions)

    def wait_until_online(self, summary: Summary, seconds: float) -> Summary:
        """Poll the site until it shows this preview: Pages serves a push only after a build."""
        if not (summary.url and self.subject.number and seconds):
            return summary
        path = layout.area_of(self.subject.number) + layout.SCRIPT
        expected, deadline = self.host.read(path), time.monotonic() + seconds
        while True:
            with suppress(ServiceError):
                if Website(summary.url).read(path) == expected:
                    return summary
            if time.monotonic() >= deadline:
                return replace(summary, hosting="pending")
            time.sleep(min(_POLL_SECONDS, seconds / 5))

    def comment(self, text: str, *, create: bool) -> str:
        """Returns what became of the comment. Without `create`, only an existing one is edited."""
        if self.forge is None or self.subject.number is None:
            return "not posted, for lack of a token" if self.job.repository else ""
        pull = self.forge.pull(self.subject.number)
        try:
            subject.require_current(self.subject, pull)
        except subject.NothingToDo as reason:
            return f"left alone, since {reason}"
        sticky = StickyComment(self.forge, pull.number, self.options.bot)
        if self.options.skip_label in pull.labels:
            sticky.remove()
            return f"turned off by the label {self.options.skip_label}"
        return sticky.put(text, create=create)

    def _refresh(self) -> None:
        assert self.forge and self.subject.number
        subject.require_current(self.subject, self.forge.pull(self.subject.number))
