"""Forges: the services that hold a repository and its pull requests."""

from __future__ import annotations

from docval.preview.forges.base import Forge, Repository
from docval.preview.forges.github import Gitea, GitHub
from docval.preview.forges.gitlab import GitLab
from docval.preview.forges.http import Client

FORGES: dict[str, type[Forge]] = {"github": GitHub, "gitea": Gitea, "gitlab": GitLab}


def connect(repository: Repository | None) -> Forge | None:
    """None without a token: docval then asks the forge nothing."""
    if repository is None or not repository.token:
        return None
    return FORGES[repository.kind](repository, Client(repository.api, repository.token))
