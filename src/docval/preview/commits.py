"""What the local clone knows about commits, and which of two is the older."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass

from docval.core.model import UsageError

_ANCESTORS_KEPT = 50


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    #: The committer's time, in seconds; None where the clone lacks the commit.
    time: int | None = None
    #: Its nearest ancestors, for a publisher whose own clone is too shallow to tell.
    ancestors: tuple[str, ...] = ()


def check_sha(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", text):
        raise UsageError(f"{text!r} is not a commit hash, nor a name that git knows here")
    return text.lower()


def same(one: str, other: str) -> bool:
    """Either may be abbreviated."""
    return one.startswith(other) or other.startswith(one)


def find(name: str) -> Commit | None:
    """Look a hash or a ref up in the clone that holds the current folder."""
    listing = ask_git(
        "rev-list",
        "--timestamp",
        f"--max-count={_ANCESTORS_KEPT + 1}",
        "--end-of-options",
        f"{name}^{{commit}}",
        "--",
    )
    if not listing:
        return None
    (time, sha), *ancestors = (line.split() for line in listing.splitlines())
    return Commit(sha, int(time), tuple(sha for _, sha in ancestors))


def describe(name: str) -> Commit:
    return find(name) or Commit(check_sha(name))


def merge_base(one: str, other: str) -> str | None:
    return ask_git("merge-base", "--end-of-options", one, other)


def is_older(commit: Commit | None, published: Commit | None) -> bool:
    """Ancestry decides. Where there is none, as after a rebase, the committers' times do."""
    if commit is None or published is None or same(commit.sha, published.sha):
        return False
    if any(same(commit.sha, ancestor) for ancestor in published.ancestors):
        return True
    common = merge_base(commit.sha, published.sha)
    if common and (same(common, commit.sha) or same(common, published.sha)):
        return same(common, commit.sha)
    return commit.time is not None and published.time is not None and commit.time < published.time


def ask_git(*arguments: str) -> str | None:
    """Git's answer about the current clone; None where there is no answer, clone or git."""
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None
