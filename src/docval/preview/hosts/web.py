"""A published site, read over HTTP by a job that has no credentials for its target."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import quote

import requests

from docval.core.model import UsageError
from docval.preview.errors import ServiceError
from docval.preview.hosts.base import FileCounts, Host, Update, View


class Website(Host):
    def __init__(self, url: str) -> None:
        self.name = url

    def read(self, path: str) -> bytes | None:
        try:
            reply = requests.get(
                self.name + quote(path), headers={"Cache-Control": "no-cache"}, timeout=30
            )
        except requests.RequestException as error:
            raise ServiceError(f"{self.name}: cannot be reached: {type(error).__name__}") from None
        if reply.status_code in (403, 404):  # S3 says 403 to those who may not list the bucket.
            return None
        if not reply.ok:
            raise ServiceError(f"{self.name}{path}: HTTP {reply.status_code}")
        return reply.content

    def files(self, folder: str) -> dict[str, int]:
        raise self._read_only()

    def folders(self) -> list[str]:
        raise self._read_only()

    def update(self, area: str, plan: Callable[[View], Update | None]) -> FileCounts | None:
        raise self._read_only()

    def _read_only(self) -> UsageError:
        return UsageError(f"{self.name} can only be read. For a git branch, write git+URL#BRANCH")
