"""The reports and pages of the main branch, stored by commit beside the previews."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from docval.core.model import Report, UsageError
from docval.preview import commits, layout, volatile
from docval.preview.errors import log
from docval.preview.hosts.base import Source, Update, View, constant
from docval.preview.pages.changes import Figure, Page, Pages
from docval.preview.pages.content import Key
from docval.report import json_file

COMMITS_KEPT = 200
#: In place of a hash, for a site that was published without one.
NO_COMMIT = "unknown"

_HISTORY = layout.STATE + "history.json"


@dataclass(frozen=True, slots=True)
class Baseline:
    commit: str
    pages: Mapping[str, Page]
    report: Report | None


@dataclass(frozen=True, slots=True)
class _History:
    """A publish has a serial number. A text or figure is kept as long as a commit that shows it."""

    commits: dict[str, int] = field(default_factory=dict)
    texts: dict[str, int] = field(default_factory=dict)
    figures: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Index:
    pages: dict[str, Page]


@dataclass(frozen=True, slots=True)
class _Text:
    lines: tuple[tuple[Key, ...], ...]


class Snapshot:
    """One build of the main branch, ready to be stored."""

    def __init__(self, commit: str | None, pages: Pages, report: Report | None) -> None:
        self._commit = commit or NO_COMMIT
        self._texts: dict[str, bytes] = {}
        index = {}
        for name, content in pages:
            index[name] = pages.entry(content)
            self._texts[index[name].digest] = _pack(layout.encode(_Text(content.keys())))
        self._pages, self._figures = pages, _figures(index)
        self._records = {_index_path(self._commit): _pack(layout.encode(_Index(index)))}
        if report:
            self._records[_report_path(self._commit)] = _pack(json_file.dumps(report).encode())

    def store(self, view: View, replaces_site: bool) -> Update:
        """Of the figures, only those are stored that the main site will not show."""
        old = _history(view)
        newest = max(old.commits.values(), default=0)
        serial = newest if old.commits.get(self._commit) == newest else newest + 1
        serials = {**old.commits, self._commit: serial}
        oldest = sorted(serials.values())[-COMMITS_KEPT:][0]
        texts = {**old.texts, **dict.fromkeys(self._texts, serial)}
        figures = {**old.figures, **dict.fromkeys(self._figures, serial)}
        new = _History(
            {commit: used for commit, used in serials.items() if used >= oldest},
            {digest: used for digest, used in texts.items() if used >= oldest},
            {digest: used for digest, used in figures.items() if used >= oldest},
        )
        folders = ("commits/", "texts/", "figures/")
        stored = {path for folder in folders for path in view.files(layout.STATE + folder)}
        wanted = {path(commit) for commit in new.commits for path in (_index_path, _report_path)}
        wanted |= {*map(_text_path, new.texts), *map(_figure_path, new.figures)}
        write: dict[str, Source] = {
            _text_path(digest): constant(data)
            for digest, data in self._texts.items()
            if _text_path(digest) not in stored
        }
        write |= {path: constant(data) for path, data in self._records.items()}
        write |= self._figures_off_the_site(view, replaces_site)
        write[_HISTORY] = constant(layout.encode(new))
        return Update(write, sorted(stored - wanted))

    def _figures_off_the_site(self, view: View, replaces_site: bool) -> dict[str, Source]:
        commit = published_commit(view)
        index = _index(view, commit) if commit else None
        shown = _figures(index.pages) if index else {}
        if replaces_site:
            gone = {d: figure(view, each) for d, each in shown.items() if d not in self._figures}
            return {_figure_path(d): constant(data) for d, data in gone.items() if data}
        return {
            _figure_path(digest): partial(self._pages.read_bytes, each.file)
            for digest, each in self._figures.items()
            if digest not in shown
        }


def _figures(pages: Mapping[str, Page]) -> dict[str, Figure]:
    return {each.digest: each for page in pages.values() for each in page.figures.values()}


def figure(view: View, wanted: Figure) -> bytes | None:
    """From the store, or from the main site if that still shows it."""
    for path in filter(layout.is_safe, (_figure_path(wanted.digest), wanted.file)):
        if (data := view.read(path)) and volatile.image_digest(data).startswith(wanted.digest):
            return data
    return None


def load(view: View, commit: str) -> Baseline | None:
    stored = next((sha for sha in _history(view).commits if commits.same(sha, commit)), None)
    if stored is None:
        return None
    index = _index(view, stored)
    return Baseline(stored, index.pages, _report(view, stored)) if index else None


def published_commit(view: View) -> str | None:
    """The commit that the main site shows; None where there is no main site."""
    manifest = view.manifest(layout.MAIN)
    if manifest is None:
        return None
    return manifest.commit.sha if manifest.commit else NO_COMMIT


def newest_report(view: View) -> Report | None:
    commit = published_commit(view)
    return _report(view, commit) if commit else None


def text(view: View, page: Page) -> tuple[tuple[Key, ...], ...] | None:
    path = _text_path(page.digest)
    stored = layout.decode(_Text, _unpack(view, path), path)
    return stored.lines if stored else None


def _index(view: View, commit: str) -> _Index | None:
    return layout.decode(_Index, _unpack(view, _index_path(commit)), _index_path(commit))


def _history(view: View) -> _History:
    return layout.decode(_History, view.read(_HISTORY), _HISTORY) or _History()


def _report(view: View, commit: str) -> Report | None:
    data = _unpack(view, _report_path(commit))
    try:
        return json_file.loads(data, _report_path(commit)) if data else None
    except UsageError as error:
        log.warning("A stored report is ignored: %s", error)
        return None


def _pack(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)


def _unpack(view: View, path: str) -> bytes | None:
    data = view.read(path) if layout.is_safe(path) else None
    if data is None or data.startswith(b"{"):  # A web server may have unpacked it on the way.
        return data
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        log.warning("%s is damaged and is ignored: %s", path, error)
        return None


def _index_path(commit: str) -> str:
    return f"{layout.STATE}commits/{commit}.pages.json.gz"


def _report_path(commit: str) -> str:
    return f"{layout.STATE}commits/{commit}.report.json.gz"


def _figure_path(digest: str) -> str:
    return f"{layout.STATE}figures/{digest}"


def _text_path(digest: str) -> str:
    return f"{layout.STATE}texts/{digest}.json.gz"
