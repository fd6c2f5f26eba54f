"""Decides what a built site is: the main site, or which pull request at which commit."""

from __future__ import annotations

from dataclasses import dataclass

from docval.core.model import UsageError
from docval.preview import baselines, commits
from docval.preview.ci import Job
from docval.preview.commits import Commit
from docval.preview.forges.base import Forge, PullRequest
from docval.preview.hosts.base import View


class NothingToDo(Exception):
    """The build has been overtaken, or has no preview. That is no failure."""


@dataclass(frozen=True, slots=True)
class Subject:
    #: None for the main site.
    number: int | None
    commit: Commit | None
    from_fork: bool = False
    #: The forge's own account, where there is a token to ask with.
    pull: PullRequest | None = None

    @property
    def sha(self) -> str | None:
        return self.commit.sha if self.commit else None


def identify(
    job: Job, forge: Forge | None, number: int | None, main: bool, commit: str | None
) -> Subject:
    """`number`, `main` and `commit` are the command's flags, and win over the environment."""
    if number and main:
        raise UsageError("--pr and --main exclude each other")
    if job.unrelated:
        raise NothingToDo("this build is of neither a pull request nor the default branch")
    if main and (job.head or job.from_fork):
        raise UsageError("--main: this build is of a pull request, so it cannot be the main site")
    # The CI's commit is that of its own pull request, not of one that the flag names.
    elsewhere = number is not None and not job.head and number != job.number
    name = commit or (None if elsewhere else job.commit)
    built = commits.describe(name) if name else None
    if main or (job.main and number is None):
        return Subject(None, built or commits.find("HEAD"))
    if job.head:
        pull = _by_head(job, forge, number)
        return Subject(pull.number, built, pull.from_fork, pull)
    number = number or job.number
    if number is None:
        raise UsageError("say what the site is: --pr N for a preview, or --main")
    if forge is None:
        return Subject(number, built or commits.find("HEAD"), job.from_fork)
    pull = forge.pull(number)
    # A CI may have checked out the default branch, or a trial merge.
    built = built or (None if job.repository and job.commit else commits.find("HEAD"))
    subject = Subject(number, built, pull.from_fork, pull)
    require_current(subject, pull)
    return subject


def require_current(subject: Subject, pull: PullRequest) -> None:
    if not pull.is_open:
        raise NothingToDo(f"pull request #{pull.number} is closed")
    if subject.sha and not commits.same(subject.sha, pull.head):
        raise NothingToDo(
            f"the head of pull request #{pull.number} is {pull.head[:12]}, not {subject.sha[:12]}"
        )


def merge_base(subject: Subject, job: Job, forge: Forge | None, view: View) -> str | None:
    """From the forge; else from the clone, against the CI's base or the published main site."""
    if forge and subject.pull and (found := forge.merge_base(subject.pull)):
        return found
    published = baselines.published_commit(view)
    if published == baselines.NO_COMMIT:
        return published
    for tip in filter(None, (job.base, published, "origin/HEAD")):
        if subject.sha and (found := commits.merge_base(subject.sha, tip)):
            return found
    return None


def _by_head(job: Job, forge: Forge | None, number: int | None) -> PullRequest:
    """Ask the forge. A pull request's code writes its artifact, which could name any number."""
    assert job.head
    if forge is None:
        raise UsageError("finding this build's pull request needs a token: set GITHUB_TOKEN")
    owner = job.head.repository.partition("/")[0]
    matches = [
        pull
        for pull in forge.open_pulls(f"{owner}:{job.head.branch}")
        if (pull.head, pull.head_branch) == (job.commit, job.head.branch)
        and pull.head_repository == job.head.repository
        and number in (None, pull.number)
    ]
    if not matches:
        which = f"#{number} is no open pull request that" if number else "no open pull request"
        raise NothingToDo(f"{which} has this build's commit as its head")
    return min(matches, key=lambda pull: pull.number)
