"""Targets: the places that hold a site and its previews."""

from __future__ import annotations

import re
from pathlib import Path

from docval.core.model import UsageError
from docval.preview import layout, options
from docval.preview.forges.base import Repository
from docval.preview.hosts.base import Host
from docval.preview.hosts.folder import Folder
from docval.preview.hosts.git import Branch
from docval.preview.hosts.web import Website

_FORMS = "a folder, git+URL#BRANCH or s3://BUCKET/PREFIX"


def open_host(target: str, repository: Repository | None = None) -> Host:
    """The token of `repository` goes only to a git URL on that forge."""
    shown = re.sub(r"(?<=//)[^/]*@", "", target)
    if target.startswith("git+"):
        address, mark, branch = target.removeprefix("git+").rpartition("#")
        if not (address and mark and branch):
            raise UsageError(f"{shown}: name the repository and its branch, as in git+URL#gh-pages")
        return Branch(address, branch, repository)
    if target.startswith("s3://"):
        bucket, _, prefix = target.removeprefix("s3://").rstrip("/").partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket) or (prefix and not layout.is_safe(prefix)):
            raise UsageError(f"{shown}: expected s3://BUCKET/PREFIX")
        try:
            from docval.preview.hosts.s3 import Bucket
        except ModuleNotFoundError:
            raise UsageError(f"{shown} needs boto3: install docval with its extra `s3`") from None
        return Bucket(bucket, prefix and f"{prefix}/")
    if target.startswith(("http://", "https://")):
        try:
            return Website(options.site_url(target))
        except ValueError as error:
            raise UsageError(f"{shown}: {error}") from None
    if not target or re.match(r"[\w+.-]+:/|[\w.-]+@[\w.-]+:", target):
        raise UsageError(f"{shown!r} is no target: expected {_FORMS}")
    if Path(target).exists() and not Path(target).is_dir():
        raise UsageError(f"{target} is a file: expected {_FORMS}")
    return Folder(Path(target))
