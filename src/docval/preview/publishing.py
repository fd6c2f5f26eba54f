"""Publishes the main site or a preview to a host."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from docval.core.model import Report, UsageError
from docval.preview import baselines, commits, layout
from docval.preview.commits import Commit
from docval.preview.hosts.base import FileCounts, Host, Source, Update, View, constant
from docval.preview.layout import Manifest, Stamp
from docval.preview.pages import banner, markup
from docval.preview.pages.changes import Change, Pages
from docval.preview.site import Site, is_page
from docval.preview.subject import NothingToDo
from docval.report.comparison import Comparison


@dataclass(frozen=True, slots=True)
class Preview:
    number: int
    site: Site
    commit: Commit | None = None
    #: The pull request's page on the forge.
    url: str | None = None
    #: None where the merge base's pages are not known.
    changes: tuple[Change, ...] | None = None
    #: The HTML of changed pages with their changes marked, by page.
    marked: Mapping[str, str] | None = None
    comparison: Comparison | None = None
    #: The merge base's figures that the marked pages show, by their path in the preview.
    figures: Mapping[str, bytes] | None = None


def publish_main(
    host: Host,
    site: Site,
    commit: Commit | None,
    report: Report | None,
    allow_deletions: bool,
    hosted: bool = True,
) -> FileCounts:
    """An older commit leaves the site alone, but is still stored: it may be a merge base.

    Where the site is not `hosted` here, only what comparisons need is stored.
    """
    snapshot = baselines.Snapshot(commit.sha if commit else None, Pages(site), report)
    newer: list[Commit] = []

    def plan(view: View) -> Update:
        old = view.manifest(layout.MAIN) or Manifest()
        newer[:] = [old.commit] if old.commit and commits.is_older(commit, old.commit) else []
        stored = snapshot.store(view, replaces_site=not (hosted and newer))
        if newer:
            return stored
        if not hosted:
            manifest = layout.encode(Manifest(commit, _today(), files=old.files))
            return Update({**stored.write, layout.MANIFEST: constant(manifest)}, stored.delete)
        if not allow_deletions:
            refuse_deletions(view, layout.MAIN, site)
        write: dict[str, Source] = {name: file.read_bytes for name, file in site.items()}
        write[layout.MANIFEST] = constant(
            layout.encode(Manifest(commit, _today(), files=tuple(site)))
        )
        gone = [name for name in old.files if name not in site and _may_delete(name)]
        return Update({**write, **stored.write}, [*gone, *stored.delete])

    counts = host.update(layout.MAIN, plan)
    if newer:
        raise NothingToDo(
            f"the main site shows {newer[0].sha[:12]}, which is newer. "
            "This commit's report and pages were stored for comparisons"
        )
    assert counts
    return counts


def publish_preview(
    host: Host, preview: Preview, still_current: Callable[[], None] | None, allow_deletions: bool
) -> FileCounts:
    """`still_current` asks the forge, and raises NothingToDo. Without it, the commits decide."""
    area = layout.area_of(preview.number)
    digests = {
        name: hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        for name, file in preview.site.items()
        if is_page(name)
    }

    def plan(view: View) -> Update:
        old = view.manifest(area) or Manifest()
        if still_current:
            still_current()
        elif old.commit and commits.is_older(preview.commit, old.commit):
            raise NothingToDo(f"the preview shows {old.commit.sha[:12]}, which is newer")
        if not allow_deletions:
            refuse_deletions(view, area, preview.site)
        stamps = _stamps(digests, old, preview.commit)
        files = _files(preview, stamps)
        files[layout.MANIFEST] = constant(layout.encode(Manifest(preview.commit, _today(), stamps)))
        write = {area + name: source for name, source in files.items()}
        return Update(write, [path for path in view.files(area) if path not in write])

    counts = host.update(area, plan)
    assert counts
    return counts


def refuse_deletions(view: View, area: str, site: Site) -> None:
    """Raise if publishing `site` would delete the area's front page, or most of its pages."""
    if area == layout.MAIN:
        names = (view.manifest(area) or Manifest()).files
    else:
        names = tuple(path.removeprefix(area) for path in view.files(area))
    pages = [name for name in names if is_page(name) and layout.CHANGES not in name]
    gone = [name for name in pages if name not in site]
    if "index.html" in gone or 2 * len(gone) > len(pages):
        front = ", the front page among them" if "index.html" in gone else ""
        raise UsageError(
            f"nothing was published: this would delete {len(gone)} of the {len(pages)} pages of "
            f"{area or 'the main site'}{front}. If that is meant, pass --allow-deletions"
        )


def _stamps(digests: dict[str, str], old: Manifest, commit: Commit | None) -> dict[str, Stamp]:
    if commit is None:
        return {}
    stamps = {name: Stamp(digest, commit.sha) for name, digest in digests.items()}
    # The page that the comment links to is always current, with or without scripts.
    kept = (name for name in old.stamps if name != "index.html")
    return stamps | {n: old.stamps[n] for n in kept if old.stamps[n].digest == digests.get(n)}


def _files(preview: Preview, stamps: dict[str, Stamp]) -> dict[str, Source]:
    sha = preview.commit.sha if preview.commit else None
    marked = preview.marked or {}
    verdict = banner.verdict(preview.comparison, preview.site)

    def with_banner(name: str, source: str, commit: str | None) -> bytes:
        return markup.to_bytes(banner.add(source, name, preview.number, commit))

    def page(name: str) -> bytes:
        source = markup.to_text(preview.site[name].read_bytes())
        return with_banner(name, source, stamps[name].commit if name in stamps else None)

    files: dict[str, Source] = {
        name: partial(page, name) if is_page(name) else file.read_bytes
        for name, file in preview.site.items()
    }
    for name, source in marked.items():
        view = layout.changes_page(name)
        files[view] = partial(with_banner, view, source, stamps[name].commit if stamps else None)
    files |= {path: constant(data) for path, data in (preview.figures or {}).items()}
    if preview.changes is not None:
        listing = banner.changes_page(preview.changes, marked, verdict, preview.site)
        files[layout.CHANGES] = partial(with_banner, layout.CHANGES, listing, sha)
    script = banner.script(preview.number, preview.url, sha, preview.changes, list(marked), verdict)
    return files | {layout.SCRIPT: constant(script)}


def _may_delete(name: str) -> bool:
    return layout.is_safe(name) and not layout.preview_number(name.partition("/")[0])


def _today() -> str:
    return datetime.now(UTC).date().isoformat()
