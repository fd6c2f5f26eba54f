"""The reports and pages of the main branch, stored by commit beside the previews."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from docval.core.model import Report, UsageError
from docval.preview import commits, layout
from docval.preview.errors import log
from docval.preview.hosts.base import Source, Update, View, constant
from docval.preview.pages.changes import Page, Pages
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
    """Each publish has a serial number. A text is kept as long as a commit that shows it."""

    commits: dict[str, int] = field(default_factory=dict)
    texts: dict[str, int] = field(default_factory=dict)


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
            index[name] = Page(content.title, content.digest())
            self._texts[index[name].digest] = _pack(layout.encode(_Text(content.keys())))
        self._records = {_index_path(self._commit): _pack(layout.encode(_Index(index)))}
        if report:
            self._records[_report_path(self._commit)] = _pack(json_file.dumps(report).encode())

    def store(self, view: View) -> Update:
        old = _history(view)
        newest = max(old.commits.values(), default=0)
        serial = newest if old.commits.get(self._commit) == newest else newest + 1
        serials = {**old.commits, self._commit: serial}
        oldest = sorted(serials.values())[-COMMITS_KEPT:][0]
        texts = {**old.texts, **dict.fromkeys(self._texts, serial)}
        new = _History(
            {commit: used for commit, used in serials.items() if used >= oldest},
            {digest: used for digest, used in texts.items() if used >= oldest},
        )
        stored = {*view.files(layout.STATE + "commits/"), *view.files(layout.STATE + "texts/")}
        wanted = {path(commit) for commit in new.commits for path in (_index_path, _report_path)}
        wanted |= {_text_path(digest) for digest in new.texts}
        write: dict[str, Source] = {
            _text_path(digest): constant(data)
            for digest, data in self._texts.items()
            if _text_path(digest) not in stored
        }
        write |= {path: constant(data) for path, data in self._records.items()}
        write[_HISTORY] = constant(layout.encode(new))
        return Update(write, sorted(stored - wanted))


def load(view: View, commit: str) -> Baseline | None:
    stored = next((sha for sha in _history(view).commits if commits.same(sha, commit)), None)
    if stored is None:
        return None
    index = layout.decode(_Index, _unpack(view, _index_path(stored)), _index_path(stored))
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


def _text_path(digest: str) -> str:
    return f"{layout.STATE}texts/{digest}.json.gz"
