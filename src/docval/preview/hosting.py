"""What follows when the target is served by the forge's own Pages."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeGuard
from urllib.parse import urlsplit

from docval.preview.ci import Job
from docval.preview.forges.base import Forge
from docval.preview.hosts.base import Host
from docval.preview.hosts.git import Branch
from docval.preview.options import Options, site_url

#: Bytes that GitHub Pages, and GitLab Pages on gitlab.com, allow for a site with its previews.
PAGES_LIMIT = 10**9
#: The default of a GitLab that is not gitlab.com. Its administrator can raise it.
SELF_MANAGED_LIMIT = 10**8


def address(host: Host, job: Job, forge: Forge | None, options: Options) -> str | None:
    """Where the target is served: the setting, else the forge's Pages for its own branch."""
    if options.url or not _is_on_pages(host, job):
        return options.url
    found = job.pages_url or (forge.pages_url(host.branch) if forge else None)
    with suppress(ValueError):
        return site_url(found)
    return None


def size_limit(host: Host, job: Job, options: Options) -> int | None:
    """The bytes that the main site and all previews may take together."""
    if options.max_total_size or not (job.repository and _is_on_pages(host, job)):
        return options.max_total_size
    is_self_managed = urlsplit(job.repository.web).hostname != "gitlab.com"
    return (
        SELF_MANAGED_LIMIT if job.repository.kind == "gitlab" and is_self_managed else PAGES_LIMIT
    )


def deploy(host: Host, job: Job, forge: Forge | None) -> None:
    """Have the forge serve what was pushed. A push with GitHub's job token starts no build."""
    if forge and _is_on_pages(host, job):
        forge.request_pages_build()


def _is_on_pages(host: Host, job: Job) -> TypeGuard[Branch]:
    """Whether the target is a branch of the repository itself, on a forge that has Pages."""
    if not isinstance(host, Branch) or job.repository is None or job.repository.kind == "gitea":
        return False
    return host.url.removesuffix(".git").lower() == job.repository.web.lower()
