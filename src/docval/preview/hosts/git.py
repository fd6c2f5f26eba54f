"""A git branch as the target, as GitHub Pages serves one.

Nothing is checked out, so a `.gitignore` or `.gitattributes` in a site has no effect. A commit by
docval replaces docval's last one, which keeps the branch small. Others' commits always stay.
"""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from docval.core.model import UsageError
from docval.preview import commits
from docval.preview.errors import ServiceError, log
from docval.preview.forges.base import Repository
from docval.preview.hosts.base import FileCounts, Host, Update, View, constant
from docval.preview.hosts.git_remote import COMMITTER, GitError, Remote

#: Each lost race means that another publisher won, so this many can publish at once.
_PUSH_ATTEMPTS = 60
_OUTAGE_RETRIES = 4
_MESSAGE = "Publish the docs and their previews"
_DENIED = re.compile(
    r"error: 40[13]|Authentication failed|could not read (Username|Password)|[Pp]ermission .*denied"
    r"|Permission denied|not allowed to (push|upload)"
)
_TRANSIENT = re.compile(
    r"error: (5\d\d|429)|HTTP (5\d\d|429)|hung up|early EOF|Connection reset|timed out|Empty reply"
    r"|not our ref|cannot lock ref|failed to (lock|update ref)|unable to update"
)


class _Blob(NamedTuple):
    sha: str
    size: int


@dataclass(frozen=True, slots=True)
class _Tip:
    sha: str | None = None
    #: What a commit that replaces this one builds on: itself, unless docval made it.
    parent: str | None = None
    #: By path.
    blobs: dict[str, _Blob] = field(default_factory=dict)


class Branch(Host):
    def __init__(self, address: str, branch: str, repository: Repository | None) -> None:
        self._remote = Remote(address, repository)
        self._permission = repository.push_permission if repository else "write access"
        self._ref = f"refs/heads/{branch}"
        self._tip: _Tip | None = None
        self.branch, self.url = branch, self._remote.url
        self.name = f"git+{self.url}#{branch}"
        if commits.ask_git("check-ref-format", self._ref) is None:
            self.close()
            raise UsageError(f"{self.name}: {branch!r} cannot be the name of a branch")

    def read(self, path: str) -> bytes | None:
        blob = self._current_tip().blobs.get(path)
        return self._remote.run("cat-file", "blob", blob.sha) if blob else None

    def files(self, folder: str) -> dict[str, int]:
        blobs = self._current_tip().blobs
        return {path: blob.size for path, blob in blobs.items() if path.startswith(folder)}

    def folders(self) -> list[str]:
        return sorted({path.partition("/")[0] for path in self._current_tip().blobs if "/" in path})

    def update(self, area: str, plan: Callable[[View], Update | None]) -> FileCounts | None:
        outages = 0
        rewrite = True
        tip = self._tip = self._fetch()
        for race in range(_PUSH_ATTEMPTS):
            update = plan(self)
            if update is None:
                return None
            tree, counts = self._build(tip, self._without_jekyll(update))
            if not (counts.written or counts.deleted):
                return counts
            parent = tip.parent if rewrite else tip.sha
            parents = ["-p", parent] if parent else []
            commit = self._text("commit-tree", *parents, "-m", _MESSAGE, tree)
            try:
                lease = f"--force-with-lease={self._ref}:{tip.sha or ''}"
                self._remote.run("push", "--quiet", lease, "--", self.url, f"{commit}:{self._ref}")
                self._tip = None
                return counts
            except GitError as error:
                if _DENIED.search(str(error)):
                    raise ServiceError(
                        f"{self.name}: this needs {self._permission}. {error}"
                    ) from None
                time.sleep(random.uniform(0, min(0.1 * (race + 1), 2)))
                before, tip = tip, self._fetch()
                self._tip = tip
                if tip.sha != before.sha:
                    continue
                if _TRANSIENT.search(str(error)) and outages < _OUTAGE_RETRIES:
                    outages += 1
                    time.sleep(2**outages / 4)
                elif parent != tip.sha:
                    log.warning("%s refuses a forced push, so its history will grow.", self.name)
                    rewrite = False
                else:
                    raise ServiceError(f"{self.name}: {error}") from None
        raise ServiceError(f"{self.name}: other publishers kept coming first. Try again")

    def close(self) -> None:
        self._remote.close()

    def _current_tip(self) -> _Tip:
        if self._tip is None:
            self._tip = self._fetch_or_use_clone()
        return self._tip

    def _fetch_or_use_clone(self) -> _Tip:
        """A job with no token cannot fetch from a private repository, but its clone may have."""
        try:
            return self._fetch()
        except ServiceError:
            tracking = f"refs/remotes/{self._remote.remote_name}/{self.branch}"
            clone = commits.ask_git("rev-parse", "--absolute-git-dir")
            if not (self._remote.remote_name and clone and commits.find(tracking)):
                raise
            return self._fetch_from(clone, tracking)

    def _fetch(self) -> _Tip:
        outages = 0
        while True:
            try:
                return self._fetch_from(self.url, self._ref)
            except GitError as error:
                if "couldn't find remote ref" in str(error):
                    return _Tip()
                if _DENIED.search(str(error)):
                    raise ServiceError(
                        f"{self.name}: this needs {self._permission}. {error}"
                    ) from None
                if outages == _OUTAGE_RETRIES or not _TRANSIENT.search(str(error)):
                    raise ServiceError(f"{self.name}: {error}") from None
                outages += 1
                time.sleep(2**outages / 4)

    def _fetch_from(self, url: str, ref: str, depth: int = 1) -> _Tip:
        # The repository must stay shallow: only then does a push that replaces a commit leave
        # out the files that the replaced one has.
        self._remote.run(
            "fetch", "--quiet", "--no-tags", f"--depth={depth}", "--", url, f"+{ref}:refs/tip"
        )
        sha = self._text("rev-parse", "refs/tip")
        header = self._text("cat-file", "commit", sha).partition("\n\n")[0]
        if f"\ncommitter {COMMITTER} " not in header:
            return _Tip(sha, sha, self._blobs(sha))
        parent = re.search(r"^parent (\w+)", header, re.MULTILINE)
        if parent and depth == 1:
            return self._fetch_from(url, ref, depth=2)
        return _Tip(sha, parent[1] if parent else None, self._blobs(sha))

    def _build(self, tip: _Tip, update: Update) -> tuple[str, FileCounts]:
        def stream() -> Iterator[bytes]:
            yield b"reset refs/draft\ncommit refs/draft\n"
            yield f"committer {COMMITTER} 0 +0000\ndata 0\n".encode()
            if tip.sha:
                yield f"from {tip.sha}\n".encode()
            for path in update.delete:
                yield b"D %b\n" % _quoted(path)
            for path, source in update.write.items():
                data = source()
                yield b"M 100644 inline %b\ndata %d\n%b\n" % (_quoted(path), len(data), data)
            yield b"done\n"

        self._remote.run("fast-import", "--quiet", "--force", "--done", feed=stream())
        blobs = self._blobs("refs/draft")
        written = sum(blobs.get(path) != tip.blobs.get(path) for path in update.write)
        counts = FileCounts(
            written, len(update.write) - written, len(tip.blobs.keys() - blobs.keys())
        )
        return self._text("rev-parse", "refs/draft^{tree}"), counts

    def _without_jekyll(self, update: Update) -> Update:
        """Jekyll, which GitHub Pages runs unless told not to, drops `_static` and `_images`."""
        blobs = self._current_tip().blobs
        delete = [path for path in update.delete if path != ".nojekyll"]
        if not update.write or ".nojekyll" in blobs:
            return Update(update.write, delete)
        if "_config.yml" in blobs:
            log.warning(
                "%s is a Jekyll site. Its _config.yml must `include` the folders of the docs "
                "that start with an underscore, such as _static and _docval.",
                self.name,
            )
            return update
        return Update({".nojekyll": constant(b""), **update.write}, delete)

    def _blobs(self, commit: str) -> dict[str, _Blob]:
        listing = self._remote.run("ls-tree", "-rlz", commit).decode(errors="surrogateescape")
        entries = re.findall(r"\d+ blob (\w+) +(\d+)\t([^\0]*)", listing)
        return {path: _Blob(sha, int(size)) for sha, size, path in entries}

    def _text(self, *arguments: str) -> str:
        return self._remote.run(*arguments).decode(errors="replace").strip()


def _quoted(path: str) -> bytes:
    data = path.encode(errors="surrogateescape")
    return b'"%b"' % re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], data)
