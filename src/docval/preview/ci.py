"""What the CI's environment says about the repository and the build."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from docval.core.model import UsageError
from docval.preview.forges import FORGES
from docval.preview.forges.base import Kind, Repository

_TOKENS = {
    "github": ("DOCVAL_TOKEN", "GITHUB_TOKEN"),
    "gitea": ("DOCVAL_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN"),
    "gitlab": ("DOCVAL_TOKEN", "GITLAB_TOKEN"),
}


@dataclass(frozen=True, slots=True)
class Head:
    """Where a pull request's commits come from: all that a `workflow_run` event says of it."""

    repository: str
    branch: str


@dataclass(frozen=True, slots=True)
class Job:
    repository: Repository | None = None
    number: int | None = None
    head: Head | None = None
    #: The build is of the default branch.
    main: bool = False
    commit: str | None = None
    #: A commit of the branch that the pull request goes into.
    base: str | None = None
    from_fork: bool = False
    #: The build ran in another workflow, for something that has no preview.
    unrelated: bool = False
    pages_url: str | None = None


def detect(environment: Mapping[str, str], forge: str | None = None) -> Job:
    """`forge`, as KIND+URL, names the repository where the CI does not."""
    try:
        if environment.get("GITHUB_ACTIONS") == "true" and "GITHUB_REPOSITORY" in environment:
            job = _actions(environment)
        elif environment.get("GITLAB_CI") == "true" and "CI_API_V4_URL" in environment:
            job = _gitlab(environment)
        else:
            job = Job()
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        raise UsageError(
            f"the CI's variables or its event file are incomplete: {error!r}"
        ) from None
    if forge:
        job = replace(job, repository=_named(forge, environment, job.repository))
    return job


def _actions(environment: Mapping[str, str]) -> Job:
    """GitHub Actions, or the same in Gitea and Forgejo."""
    name = environment["GITHUB_REPOSITORY"]
    server = environment.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/")
    api = environment.get("GITHUB_API_URL") or _api("github", server)
    kind: Kind = "gitea" if api.rstrip("/").endswith("/api/v1") else "github"
    repository = Repository(kind, api, f"{server}/{name}", name, _token(_TOKENS[kind], environment))
    file = environment.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(file).read_bytes()) if file else {}
    default_branch = event.get("repository", {}).get("default_branch")
    if run := event.get("workflow_run"):
        return _workflow_run(repository, run, default_branch)
    if pull := event.get("pull_request"):
        source = (pull["head"].get("repo") or {}).get("full_name", "")
        return Job(
            repository,
            number=int(pull["number"]),
            commit=pull["head"]["sha"],  # GITHUB_SHA is a trial merge.
            base=pull.get("base", {}).get("sha"),
            from_fork=source.lower() != name.lower(),
        )
    main = environment.get("GITHUB_REF") == f"refs/heads/{default_branch}"
    return Job(repository, main=main, commit=environment.get("GITHUB_SHA"))


def _workflow_run(repository: Repository, run: Any, default_branch: str | None) -> Job:
    head = Head((run["head_repository"] or {}).get("full_name", ""), run["head_branch"] or "")
    from_fork = head.repository.lower() != repository.name.lower()
    job = Job(repository, commit=run["head_sha"], from_fork=from_fork)
    if run["event"] == "pull_request":
        return replace(job, head=head)
    # A fork's branch can be called main too, and an event such as a review comment can build it.
    trusted = run["event"] in ("push", "schedule", "workflow_dispatch") and not from_fork
    main = trusted and head.branch == default_branch
    return replace(job, main=main, unrelated=not main)


def _gitlab(environment: Mapping[str, str]) -> Job:
    get = environment.get
    project = get("CI_MERGE_REQUEST_PROJECT_ID") or environment["CI_PROJECT_ID"]
    web = get("CI_MERGE_REQUEST_PROJECT_URL") or environment["CI_PROJECT_URL"]
    token = _token(_TOKENS["gitlab"], environment)
    number, branch = get("CI_MERGE_REQUEST_IID"), get("CI_COMMIT_BRANCH")
    return Job(
        Repository("gitlab", environment["CI_API_V4_URL"], web, project, token),
        number=int(number) if number else None,
        main=not number and bool(branch) and branch == get("CI_DEFAULT_BRANCH"),
        commit=get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or get("CI_COMMIT_SHA"),
        base=get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        from_fork=get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", project) != project,
        pages_url=get("CI_PAGES_URL"),
    )


def _named(forge: str, environment: Mapping[str, str], own: Repository | None) -> Repository:
    kind, _, url = forge.partition("+")
    kind = "gitea" if kind == "forgejo" else kind
    parts = urlsplit(url.rstrip("/").removesuffix(".git"))
    path = parts.path.strip("/").split("/")
    if (
        kind not in FORGES
        or parts.scheme not in ("http", "https")
        or len(path) < 2
        or "@" in parts.netloc
    ):
        raise UsageError(
            "--forge: expected github, gitea, forgejo or gitlab, a plus sign and the repository's "
            "address without a login, as in gitea+https://example.org/owner/name"
        )
    # GitLab nests groups. The others may be installed under a path.
    split = 0 if kind == "gitlab" else len(path) - 2
    server = "/".join([f"{parts.scheme}://{parts.netloc}", *path[:split]])
    # The CI's own token belongs to the CI's own forge.
    at_home = own is not None and own.web.startswith(f"{server}/")
    token = _token(_TOKENS[kind] if at_home else ("DOCVAL_TOKEN",), environment)
    name = "/".join(path[split:])
    return Repository(cast(Kind, kind), _api(kind, server), f"{server}/{name}", name, token)


def _api(kind: str, server: str) -> str:
    if server == "https://github.com":
        return "https://api.github.com"
    return server + {"github": "/api/v3", "gitea": "/api/v1", "gitlab": "/api/v4"}[kind]


def _token(names: tuple[str, ...], environment: Mapping[str, str]) -> str | None:
    for name in names:
        if token := environment.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):  # An HTTP library would quote it in its error.
                raise UsageError(f"{name} holds a space or a character that no token has")
            return token
    return None
